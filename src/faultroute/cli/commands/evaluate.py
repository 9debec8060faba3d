from faultroute.cli.options import NO_FAULTS, FaultOptions, Format, Interpret, Json, NetworkArgument, Routers
from faultroute.cli.output import print_json, print_table, prints_aside, progress_bar

_COLUMNS = "router messages reachable delivered dropped looped delivery mean_hops max_hops optimal stretch"


def command(
    network: NetworkArgument,
    /,
    *,
    routers: Routers,
    fault_options: FaultOptions = NO_FAULTS,
    format: Format = None,
    interpret: Interpret = False,
    json: Json = False,
) -> None:
    """Send every pair's message under one fault set."""
    from faultroute.formats.loading import load_network
    from faultroute.studies.evaluate import evaluate

    loaded = load_network(network, format=format)
    with progress_bar("evaluating", enabled=not interpret) as progress, prints_aside(json):
        rows = evaluate(loaded, routers, faults=fault_options.apply(loaded), interpret=interpret, progress=progress)
    if json:
        print_json(rows)
        return
    columns = _COLUMNS.split()
    print_table(
        [name.replace("_", " ") for name in columns], [[getattr(row, name) for name in columns] for row in rows]
    )
