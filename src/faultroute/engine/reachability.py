"""Which pairs a live path joins, from one pass over the links of each fault set."""

import numpy as np
from numpy.typing import NDArray

from faultroute.engine.pairs import Pairs
from faultroute.graph.fault_sets import FaultSets
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel

LINKS_PER_SEARCH = 64
"""A pass over this many links costs about as much as searching for one pair's path."""


def reachable_pairs(fault_sets: FaultSets, pairs: Pairs) -> Mask:
    network = fault_sets.network
    sources, targets = pairs.nodes_under(fault_sets)
    reachable = np.empty(sources.shape, np.bool_)
    parents, survivors = np.empty(network.node_count, np.uint32), np.empty(network.link_count + 1, np.uint32)
    _join(
        network.link_ends, fault_sets.live_links, fault_sets.live_nodes, sources, targets, reachable, parents, survivors
    )
    return reachable


@kernel
def _join(
    link_ends: Indices,
    live_links: Mask,
    live_nodes: Mask,
    sources: Indices,
    targets: Indices,
    reachable: Mask,
    parents: NDArray[np.uint32],
    survivors: NDArray[np.uint32],
) -> None:
    """Union-find. Each node points to a lower one, so a last pass in rising order finds every root."""
    for row in range(len(live_links)):
        survivor_count = 0
        for link in range(len(link_ends)):
            survivors[np.uintp(survivor_count)] = link
            survivor_count += live_links[row, link]
        for node in range(len(parents)):
            parents[node] = node
        for link in survivors[:survivor_count]:
            first, second = np.uint32(link_ends[link, 0]), np.uint32(link_ends[link, 1])
            while parents[first] != parents[second]:
                one, other = parents[first], parents[second]
                parents[first] = parents[second] = min(one, other)
                first, second = one, other
        for node in range(len(parents)):
            parents[node] = parents[parents[node]]
        for column in range(sources.shape[1]):
            source, target = sources[row, column], targets[row, column]
            reachable[row, column] = (parents[source] == parents[target]) & live_nodes[row, source]
