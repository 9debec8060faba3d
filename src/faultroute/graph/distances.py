"""Breadth-first distances and components, over live links."""

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError

NO_PATH = -1


def hop_counts(faults: Faults, source: int) -> Indices:
    """Return the fewest hops from `source` to each node, or `NO_PATH`."""
    network = faults.network
    if not 0 <= source < network.node_count:
        raise InputError(f"source must be from 0 to {network.node_count - 1}, got {source}")
    hops = np.full(network.node_count, NO_PATH, np.int32)
    if faults.live_nodes[source]:
        _spread(network.offsets, network.neighbors, faults.live_channels, source, hops, np.empty_like(hops))
    return hops


def components(faults: Faults) -> Indices:
    """Return each node's component, numbered from 0 in order of their lowest nodes; -1 for a dead node."""
    network = faults.network
    numbers, hops, queue = np.full((3, network.node_count), NO_PATH, np.int32)
    _number_components(
        network.offsets, network.neighbors, faults.live_channels, faults.live_nodes, numbers, hops, queue
    )
    return np.array(numbers)


@kernel
def _spread(offsets: Indices, neighbors: Indices, live: Mask, source: int, hops: Indices, queue: Indices) -> int:
    """Search from `source` through nodes whose `hops` are not yet set, and return how many `queue` then holds."""
    queue[0] = source
    hops[source] = 0
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for channel in range(offsets[node], offsets[node + 1]):
            neighbor = neighbors[channel]
            if live[channel] and hops[neighbor] == NO_PATH:
                hops[neighbor] = hops[node] + 1
                queue[tail] = neighbor
                tail += 1
    return tail


@kernel
def _number_components(
    offsets: Indices, neighbors: Indices, live: Mask, live_nodes: Mask, numbers: Indices, hops: Indices, queue: Indices
) -> None:
    count = 0
    for node in range(len(numbers)):
        if live_nodes[node] and hops[node] == NO_PATH:
            for position in range(_spread(offsets, neighbors, live, node, hops, queue)):
                numbers[queue[position]] = count
            count += 1
