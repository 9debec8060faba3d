"""Measuring intact networks, for the papers' formulas."""

from functools import cached_property

from faultroute.analysis.connectivity import node_connectivity
from faultroute.analysis.distance_statistics import distance_statistics
from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph.faults import Faults


class Shape:
    """Figures counted on the built network, never taken from a family's own closed forms."""

    def __init__(self, network: NetworkLike) -> None:
        self.network = load_network(network)
        self.nodes, self.links = self.network.node_count, self.network.link_count
        self.degrees: list[int] = sorted(set(self.network.degrees.tolist()))
        distances = distance_statistics(Faults.numbered(self.network))
        self.diameter = distances.diameter or 0
        self.mean_distance = distances.mean_distance or 0

    @cached_property
    def connectivity(self) -> int:
        return node_connectivity(Faults.numbered(self.network)).size
