"""The single links and nodes whose loss splits their component: one depth-first search, after Hopcroft and Tarjan."""

from typing import NamedTuple

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.compiling import kernel


class WeakPoints(NamedTuple):
    bridges: Integers
    cut_nodes: Integers


def weak_points(faults: Faults) -> WeakPoints:
    network = faults.network
    bridging = np.zeros(len(network.neighbors), np.bool_)
    found, lowest, entries, pieces = np.zeros((4, network.node_count), np.int32)
    wiring = network.offsets, network.neighbors, network.reverse
    _search(*wiring, faults.live_channels, network.offsets.copy(), found, lowest, entries, pieces, bridging)
    return WeakPoints(np.sort(network.channel_links[bridging]).astype(np.int64), np.flatnonzero(pieces > 1))


@kernel
def _search(
    offsets: Indices,
    neighbors: Indices,
    reverse: Indices,
    live: Mask,
    next_channels: Indices,
    found: Indices,
    lowest: Indices,
    ways_back: Indices,
    pieces: Indices,
    bridging: Mask,
) -> None:
    """Count the `pieces` that each node's component falls into without it, and mark one channel of each bridge."""
    clock = 0
    for root in range(len(found)):
        if found[root]:
            continue
        clock += 1
        node, found[root], lowest[root], ways_back[root] = root, clock, clock, -1
        while node != root or next_channels[root] < offsets[root + 1]:
            channel = next_channels[node]
            if channel == offsets[node + 1]:
                parent = neighbors[ways_back[node]]
                bridging[ways_back[node]] = lowest[node] > found[parent]
                pieces[parent] += lowest[node] >= found[parent]
                lowest[parent] = min(lowest[parent], lowest[node])
                node = parent
                continue
            next_channels[node] += 1
            if not live[channel] or channel == ways_back[node]:
                continue
            if found[neighbors[channel]]:
                lowest[node] = min(lowest[node], found[neighbors[channel]])
            else:
                clock += 1
                node = neighbors[channel]
                found[node], lowest[node], ways_back[node], pieces[node] = clock, clock, reverse[channel], 1
