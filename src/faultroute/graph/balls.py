"""The nodes within a few fault-free hops of a center, at a cost that follows their number."""

import numpy as np

from faultroute.graph.geometry import Cube, Grid
from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Integers
from faultroute.support.compiling import kernel


@kernel
def mark_ball(
    offsets: Indices, neighbors: Indices, center: int, radius: int, marks: Integers, mark: int, queue: Indices
) -> int:
    """Give a `mark` that no node has yet to those within `radius` hops, and return how many `queue` then lists."""
    queue[0], marks[center] = center, mark
    head, tail = 0, 1
    while radius > 0 and head < tail:
        radius -= 1
        level_start, head = head, tail
        for position in range(level_start, head):
            for channel in range(offsets[queue[position]], offsets[queue[position] + 1]):
                if marks[neighbors[channel]] != mark:
                    queue[tail], marks[neighbors[channel]] = neighbors[channel], mark
                    tail += 1
    return tail


def ball(network: Network, center: int, radius: int) -> Indices:
    """Return the nodes within `radius` hops of `center`, nearest first."""
    marks, queue = np.zeros(network.node_count, np.int64), np.empty(network.node_count, np.int32)
    return queue[: mark_ball(network.offsets, network.neighbors, center, radius, marks, 1, queue)].copy()


def most_links_near(network: Network, radius: int) -> int:
    """Return the most links that have an end within `radius` hops of any one node."""
    geometry, centers = network.geometry, np.arange(network.node_count)
    if isinstance(geometry, Grid):
        centers = np.ravel_multi_index([[side // 2] for side in geometry.shape], geometry.shape, order="F")
    elif isinstance(geometry, Cube) and geometry.is_complete(network):
        centers = centers[:1]
    marks, queue = np.full(network.node_count, -1), np.empty(network.node_count, np.int32)
    return _most_links_near(network.offsets, network.neighbors, centers, radius, marks, queue)


@kernel
def _most_links_near(
    offsets: Indices, neighbors: Indices, centers: Integers, radius: int, marks: Integers, queue: Indices
) -> int:
    most = 0
    for center in centers:
        links = 0
        for position in range(mark_ball(offsets, neighbors, center, radius, marks, center, queue)):
            node = queue[position]
            for channel in range(offsets[node], offsets[node + 1]):
                links += marks[neighbors[channel]] != center or node < neighbors[channel]
        most = max(most, links)
        if 2 * most == len(neighbors):
            break
    return most
