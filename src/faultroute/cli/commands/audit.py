from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from faultroute.cli.audit_output import print_audit
from faultroute.cli.options import NO_FAULTS, FaultOptions, Format, Json, NetworkArgument
from faultroute.cli.output import print_json, progress_bar
from faultroute.cli.traffic_options import ALL_PAIRS, TrafficOptions

Flag = Annotated[bool, Parameter(show_default=False)]


def command(
    fabric: NetworkArgument,
    /,
    *,
    tables: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    lanes: Path | None = None,
    switches: Flag = False,
    rank: Flag = False,
    top: int = 10,
    fault_options: FaultOptions = NO_FAULTS,
    traffic_options: TrafficOptions = ALL_PAIRS,
    format: Format = None,
    json: Json = False,
) -> int:
    """Check a fabric and its forwarding tables, also after faults.

    Exits with 1 if a pair is lost or the tables can deadlock.

    Parameters
    ----------
    tables
        A file or a folder of ibroute, dump_fts or opensm-lfts.dump output. Without it, traffic is split evenly over
        shortest paths.
    lanes
        A CSV file of lid,lane rows. The default is lanes.csv in the folder of tables, or else one lane.
    switches
        Also check the routes from and to switches, which management traffic takes.
    rank
        Order every switch and cable by what its loss would cost.
    top
        How many switches, cables and findings of each kind to show.
    """
    from faultroute.formats.loading import load_network
    from faultroute.studies.audit import audit

    network, traffic = traffic_options.apply(load_network(fabric, format=format), fault_options.seed)
    with progress_bar("auditing") as progress:
        result = audit(
            network,
            tables=tables,
            lanes=lanes,
            faults=fault_options.apply(network),
            traffic=traffic,
            switches=switches,
            rank=rank,
            top=top,
            progress=progress,
        )
    if json:
        print_json(result)
    else:
        print_audit(result, top, is_partial=traffic_options != ALL_PAIRS)
    return 0 if result.passed else 1
