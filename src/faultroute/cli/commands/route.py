from faultroute.cli.options import NO_FAULTS, FaultOptions, Format, Json, NetworkArgument, Routers
from faultroute.cli.output import print_json


def command(
    network: NetworkArgument,
    source: str,
    target: str,
    /,
    *,
    routers: Routers,
    fault_options: FaultOptions = NO_FAULTS,
    format: Format = None,
    json: Json = False,
) -> None:
    """Follow one message, hop by hop.

    Parameters
    ----------
    source
        The node or host that sends.
    target
        The node or host that receives.
    """
    from faultroute.formats.loading import load_network

    loaded = load_network(network, format=format)
    print_json([routers, repr(fault_options.apply(loaded))])
