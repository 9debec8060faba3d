from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from faultroute.cli.options import Json
from faultroute.cli.output import print_json, print_table, prints_aside, progress_bar, say

if TYPE_CHECKING:
    from faultroute.studies.design.ranking import Design


def command(
    *,
    endpoints: int,
    ports: int,
    direct: Annotated[bool, Parameter(show_default=False)] = False,
    min_throughput: float | None = None,
    switch_cost: float = 50.0,
    cable_cost: float = 1.0,
    families: Annotated[tuple[str, ...], Parameter(name="--family", show_default=False)] = (),
    keep: int = 3,
    fail: str | None = None,
    fault_sets: int = 10,
    seed: int = 0,
    plot: Path | None = None,
    json: Json = False,
) -> int:
    """Rank the networks that hold your endpoints on your switches.

    Parameters
    ----------
    endpoints
        How many endpoints the network must hold.
    ports
        The ports of one switch, for hosts and links together.
    direct
        Make each node one endpoint, which needs no host port.
    min_throughput
        The least share of line rate that every endpoint can send: 0.5, or 0 with --direct.
    switch_cost
        The price of one switch.
    cable_cost
        The price of one cable between switches.
    families
        Search only this family, or my_family.py. Repeatable.
    keep
        How many networks to keep from each family.
    fail
        Also measure under random faults, as in links:0.05.
    fault_sets
        How many fault sets to average over.
    seed
        Seeds the faults.
    plot
        Draw throughput and distance against cost in this file: .png, .svg or .pdf.
    """
    from faultroute.studies.design.ranking import design
    from faultroute.views.design_plot import plot_design
    from faultroute.views.style import check_figure_path

    if plot:
        check_figure_path(plot)
    with progress_bar("Searching") as progress, prints_aside(json):
        rows = design(
            endpoints=endpoints,
            ports=ports,
            direct=direct,
            min_throughput=min_throughput,
            switch_cost=switch_cost,
            cable_cost=cable_cost,
            families=families,
            keep=keep,
            fail=fail,
            fault_sets=fault_sets,
            seed=seed,
            progress=progress,
        )
    if plot and rows:
        plot_design(rows, plot)
    if json:
        print_json(rows)
    elif rows:
        _show(rows)
    return 0 if rows else 1


def _show(rows: "list[Design]") -> None:
    table = [_columns(row) for row in rows]
    print_table(list(table[0]), [list(columns.values()) for columns in table])
    say()
    say("*     on the Pareto front of cost, mean hops and throughput")
    say("cut   the fewest switches/cables whose loss splits the network")
    say("next  the endpoints that the next size up holds")


def _columns(row: "Design") -> dict[str, object]:
    columns: dict[str, object] = {
        "": "*" if row.pareto else "",
        "network": row.network,
        "cost": int(row.cost) if float(row.cost).is_integer() else row.cost,
        "switches": row.nodes,
        "cables": row.links,
        "ports": row.ports,
        "spare": row.spare,
        "next": row.next_endpoints,
        "diameter": row.diameter,
        "mean hops": row.mean_distance,
        "cut": f"{row.node_connectivity}/{row.link_connectivity}",
        "throughput": row.throughput,
    }
    if row.availability is not None:
        columns |= {"under faults": row.throughput_under_faults, "availability": row.availability}
    return columns
