from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from faultroute.cli.options import NO_FAULTS, FaultOptions, Format, Json, NetworkArgument
from faultroute.cli.output import print_json, progress_bar
from faultroute.cli.tables_output import print_built_tables
from faultroute.cli.traffic_options import ALL_PAIRS, TrafficOptions

_MAINTENANCE = Parameter(group="Repair and maintenance", show_default=False)


def command(
    fabric: NetworkArgument,
    /,
    *,
    out: Path | None = None,
    lanes: int | None = None,
    effort: float = 1.0,
    from_tables: Annotated[Path | None, _MAINTENANCE, Parameter(name="--from", allow_leading_hyphen=True)] = None,
    from_lanes: Annotated[Path | None, _MAINTENANCE] = None,
    drain: Annotated[tuple[str, ...], _MAINTENANCE] = (),
    drain_link: Annotated[tuple[tuple[str, str], ...], _MAINTENANCE] = (),
    drain_port: Annotated[tuple[tuple[str, int], ...], _MAINTENANCE] = (),
    fault_options: FaultOptions = NO_FAULTS,
    traffic_options: TrafficOptions = ALL_PAIRS,
    format: Format = None,
    json: Json = False,
) -> int:
    """Build balanced, deadlock-free forwarding tables that OpenSM can load.

    Exits with 1 if the network is split, after writing tables for each part.

    Parameters
    ----------
    out
        The folder for the tables and the files that go with them. Without it, only the figures are shown.
    lanes
        The most virtual lanes to use, up to 15. The default is 1, which needs nothing from applications.
    effort
        Scales the search, and so its time: 0.2 for a quick answer, 4 for better balance.
    from_tables
        Repair these running tables, a file or a folder, and change few entries.
    from_lanes
        The lid,lane file of the running tables, unless it is the lanes.csv beside them.
    drain
        Keep a switch reachable, but send nothing through it. Repeatable.
    drain_link
        Send nothing over the cables between two switches. Repeatable.
    drain_port
        Send nothing over the cable on a switch's port. Repeatable.
    """
    from faultroute.faults.explicit import fail
    from faultroute.formats.loading import load_network
    from faultroute.studies.tables import build_tables

    network, traffic = traffic_options.apply(load_network(fabric, format=format), fault_options.seed)
    with progress_bar("building tables") as progress:
        result = build_tables(
            network,
            lanes=lanes,
            faults=fault_options.apply(network),
            drain=fail(network, nodes=drain, links=drain_link, ports=drain_port),
            traffic=traffic,
            effort=effort,
            seed=fault_options.seed,
            from_tables=from_tables,
            from_lanes=from_lanes,
            out=out,
            progress=progress,
        )
    if json:
        print_json(result)
    else:
        print_built_tables(result)
    return 1 if result.islands else 0
