"""Turning a spec or a path into a network."""

from os import PathLike

from faultroute.graph.network import Network
from faultroute.support.specs import Spec
from faultroute.topologies.building import build_topology

NetworkLike = Network | str | PathLike[str]


def load_network(network: NetworkLike, *, format: str | None = None) -> Network:
    """Return the network that a spec such as ``"torus:8x8"`` or a file's path names. A network is returned as it is."""
    if isinstance(network, Network):
        return network
    return build_topology(Spec.parse(str(network)))
