"""Breadth-first search from one node, for kernels."""

import numpy as np

from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel


@kernel
def spread(
    offsets: Indices,
    neighbors: Indices,
    channel_links: Indices,
    live_links: Mask,
    start: int,
    unreached: int,
    hops: Indices,
    queue: Indices,
) -> int:
    """Write the hops from `start` over live links wherever `hops` is `unreached`; return how many `queue` then lists.

    `queue` needs one entry more than there are nodes.
    """
    hops[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        node = np.uint32(queue[np.uintp(head)])
        head += 1
        farther = hops[node] + 1
        for channel in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
            # Whether a neighbor is new cannot be predicted, so nothing here branches on it.
            neighbor = np.uint32(neighbors[channel])
            known = hops[neighbor]
            is_new = live_links[np.uint32(channel_links[channel])] & (known == unreached)
            hops[neighbor] = farther if is_new else known
            queue[np.uintp(tail)] = neighbor
            tail += is_new
    return tail
