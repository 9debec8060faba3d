"""Breadth-first distances and components, over live links."""

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.graph.spreading import spread
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError

NO_PATH = -1


def hop_counts(faults: Faults, source: int) -> Indices:
    """Return each node's distance from `source`; `NO_PATH` where the faults cut it off."""
    network = faults.network
    if not 0 <= source < network.node_count:
        raise InputError(f"source must be from 0 to {network.node_count - 1}, got {source}")
    hops, queue = np.full(network.node_count, NO_PATH, np.int32), np.empty(network.node_count + 1, np.int32)
    if faults.live_nodes[source]:
        spread(*_live_wiring(faults), source, NO_PATH, hops, queue)
    return hops


def components(faults: Faults) -> Indices:
    """Return each node's component, numbered from 0 in order of their lowest nodes; -1 for a dead node."""
    count = faults.network.node_count
    numbers, hops = np.full(count, NO_PATH, np.int32), np.full(count, NO_PATH, np.int32)
    _number_components(*_live_wiring(faults), faults.live_nodes, numbers, hops, np.empty(count + 1, np.int32))
    return numbers


def _live_wiring(faults: Faults) -> tuple[Indices, Indices, Indices, Mask]:
    return faults.network.offsets, faults.network.neighbors, faults.network.channel_links, faults.live_links


@kernel
def _number_components(
    offsets: Indices,
    neighbors: Indices,
    channel_links: Indices,
    live_links: Mask,
    live_nodes: Mask,
    numbers: Indices,
    hops: Indices,
    queue: Indices,
) -> None:
    count = 0
    for node in range(len(numbers)):
        if live_nodes[node] and hops[node] == NO_PATH:
            for position in range(spread(offsets, neighbors, channel_links, live_links, node, NO_PATH, hops, queue)):
                numbers[queue[position]] = count
            count += 1
