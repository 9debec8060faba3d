"""Nodes of a 2D torus or mesh fail, but only so that both conditions of mesh routing hold at `depth`."""

from faultroute.faults.contract import Sampler
from faultroute.faults.models._legal_greedy import greedy_draw
from faultroute.faults.models._legal_uniform import MOST_LISTED_NODES, uniform_draw
from faultroute.graph.network import Network
from faultroute.graph.partition import Partition


def build(network: Network, depth: int | None = None) -> Sampler:
    """Legal sets are equally likely where the meshes are small enough to list theirs; else they grow node by node."""
    partition = Partition.of(network, "mesh-legal", depth)
    listable = partition.depth > 0 and partition.shapes.prod(axis=1).max() <= MOST_LISTED_NODES
    return Sampler(network.node_count, (uniform_draw if listable else greedy_draw)(network, partition), "nodes")
