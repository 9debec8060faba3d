"""Nodes of a 2D torus or mesh fail, but only so that both conditions of mesh routing hold at `depth`."""

from faultroute.faults.contract import Sampler
from faultroute.faults.models._legal_greedy import greedy_sampler
from faultroute.faults.models._legal_uniform import MOST_LISTED_NODES, uniform_sampler
from faultroute.graph.network import Network
from faultroute.graph.partition import Partition


def build(network: Network, depth: int | None = None) -> Sampler:
    """Legal sets are equally likely where the meshes are small enough to list theirs; else they grow node by node."""
    partition = Partition.of(network, "mesh-legal", depth)
    listable = partition.depth > 0 and partition.shapes.prod(axis=1).max() <= MOST_LISTED_NODES
    return (uniform_sampler if listable else greedy_sampler)(network, partition)
