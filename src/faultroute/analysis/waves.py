"""Many breadth-first searches as one: each node holds a bit for each of 512 sources, and passes them on together."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.compiling import kernel
from faultroute.support.intrinsics import popcount
from faultroute.support.progress import Progress

_WORDS = 8
SOURCES_PER_BATCH = 64 * _WORDS

SourceSets = NDArray[np.uint64]
"""``sets[node]`` holds one bit for each source of a batch."""


def pairs_by_hops(network: Network, senders: Integers, receivers: Integers, progress: Progress) -> Integers:
    """Count the pairs at each distance, where each node holds ``senders[node]`` and ``receivers[node]`` endpoints."""
    histogram = np.zeros(network.node_count, np.int64)
    seen, frontier, arriving = np.zeros((3, network.node_count, _WORDS), np.uint64)
    active, touched = np.empty((2, network.node_count), np.int32)
    is_touched = np.zeros(network.node_count, np.bool_)
    done, total = 0, int(np.count_nonzero(senders))
    for batch in _batches(network, senders):
        seen.fill(0)
        bits = np.arange(len(batch), dtype=np.uint64)
        arriving[batch, bits // 64] = np.uint64(1) << bits % 64
        touched[: len(batch)] = batch
        _count_pairs(
            network.offsets,
            network.neighbors,
            (seen, frontier, arriving),
            (active, touched, is_touched),
            len(batch),
            senders[batch[0]],
            receivers,
            histogram,
        )
        done += len(batch)
        progress(done, total)
    return histogram


def _batches(network: Network, senders: Integers) -> Iterator[Indices]:
    """Yield sources of equal weight that lie close together: their waves then pass each node in few steps."""
    queue, batch = np.empty(network.node_count, np.int32), np.empty(SOURCES_PER_BATCH, np.int32)
    for weight in np.unique(senders[senders > 0]):
        waiting = senders == weight
        while size := _take_nearby(network.offsets, network.neighbors, waiting, np.zeros_like(waiting), queue, batch):
            yield batch[:size]


@kernel
def _take_nearby(
    offsets: Indices, neighbors: Indices, waiting: Mask, queued: Mask, queue: Indices, batch: Indices
) -> int:
    """Move into `batch` the waiting nodes nearest to the first of them, and return how many."""
    size = head = tail = 0
    for start in range(len(waiting)):
        if waiting[start]:
            queue[tail], queued[start] = start, True
            tail += 1
        while head < tail:
            node = queue[head]
            head += 1
            if waiting[node]:
                batch[size], waiting[node] = node, False
                size += 1
                if size == len(batch):
                    return size
            for channel in range(offsets[node], offsets[node + 1]):
                neighbor = neighbors[channel]
                if not queued[neighbor]:
                    queue[tail], queued[neighbor] = neighbor, True
                    tail += 1
    return size


@kernel
def _count_pairs(
    offsets: Indices,
    neighbors: Indices,
    sets: tuple[SourceSets, SourceSets, SourceSets],
    lists: tuple[Indices, Indices, Mask],
    touched_count: int,
    source_weight: int,
    receivers: Integers,
    histogram: Integers,
) -> None:
    """Spread the bits that are arriving at the touched nodes, hop by hop, and add the pairs to `histogram`."""
    seen, frontier, arriving = sets
    active, touched, is_touched = lists
    for hops in range(len(histogram) + 1):
        active_count = 0
        for position in range(touched_count):
            node = np.uintp(touched[position])  # Unsigned indices need no test for a negative one.
            is_touched[node] = False
            arrivals = 0
            for word in range(_WORDS):
                fresh = arriving[node, word] & ~seen[node, word]
                seen[node, word] |= fresh
                frontier[node, word], arriving[node, word] = fresh, 0
                arrivals += popcount(fresh)
            if arrivals:
                histogram[hops] += arrivals * source_weight * receivers[node]
                active[active_count] = node
                active_count += 1
        if not active_count:
            return
        touched_count = 0
        for position in range(active_count):
            node = np.uintp(active[position])
            for channel in range(offsets[node], offsets[active[position] + 1]):
                neighbor = np.uintp(neighbors[np.uintp(channel)])
                for word in range(_WORDS):
                    arriving[neighbor, word] |= frontier[node, word]
                if not is_touched[neighbor]:
                    touched[touched_count], is_touched[neighbor] = neighbor, True
                    touched_count += 1
