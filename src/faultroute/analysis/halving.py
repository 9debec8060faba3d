"""Improving a split into halves, after Fiduccia and Mattheyses, "A linear-time heuristic for improving network
partitions".
"""

from typing import NamedTuple

import numpy as np

from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel

_EMPTY = -1


class _Buckets(NamedTuple):
    """For each side, a stack of nodes for each gain. An entry whose node's gain has changed since is skipped."""

    tops: Indices
    highest: Indices
    nodes: Indices
    below: Indices


def improved(network: Network, side: Mask) -> Mask:
    """Return a split with sides of the same sizes, and no more links between them."""
    side, most = side.copy(), int(network.degrees.max())
    gains, moves = np.empty((2, network.node_count), np.int32)
    nodes, below = np.empty((2, network.node_count + network.link_count), np.int32)
    while True:
        buckets = _Buckets(np.full((2, 2 * most + 1), _EMPTY, np.int32), np.zeros(2, np.int32), nodes, below)
        if not _improve(network.offsets, network.neighbors, side, most, gains, np.zeros_like(side), moves, buckets):
            return side


def _file(buckets: _Buckets, entry: int, node: int, half: int, gain: int) -> None:
    buckets.nodes[entry], buckets.below[entry] = node, buckets.tops[half, gain]
    buckets.tops[half, gain], buckets.highest[half] = entry, max(buckets.highest[half], gain)


def _take_best(buckets: _Buckets, half: int, gains: Indices, moved: Mask) -> int:
    while True:
        gain = buckets.highest[half]
        entry = buckets.tops[half, gain]
        if entry == _EMPTY:
            buckets.highest[half] -= 1
            continue
        node, buckets.tops[half, gain] = buckets.nodes[entry], buckets.below[entry]
        if not moved[node] and gains[node] == gain:
            return int(node)


@kernel
def _improve(
    offsets: Indices,
    neighbors: Indices,
    side: Mask,
    bias: int,
    gains: Indices,
    moved: Mask,
    moves: Indices,
    buckets: _Buckets,
) -> int:
    """Move the best node of each side in turn, keep the best prefix of the moves, and return the links it saves.

    `gains` are raised by `bias`, so that they can index the buckets.
    """
    for node in range(len(side)):
        gains[node] = bias
        for channel in range(offsets[node], offsets[node + 1]):
            gains[node] += 1 if side[neighbors[channel]] != side[node] else -1
        _file(buckets, node, node, 1 if side[node] else 0, gains[node])
    entries, move_count = len(side), len(side) // 2 * 2
    saved = most_saved = kept = 0
    for turn in range(move_count):
        node = _take_best(buckets, turn % 2, gains, moved)
        moves[turn], moved[node], side[node] = node, True, not side[node]
        saved += gains[node] - bias
        if turn % 2 and saved > most_saved:
            most_saved, kept = saved, turn + 1
        for channel in range(offsets[node], offsets[node + 1]):
            neighbor = neighbors[channel]
            if not moved[neighbor]:
                gains[neighbor] += 2 if side[neighbor] != side[node] else -2
                _file(buckets, entries, neighbor, 1 if side[neighbor] else 0, gains[neighbor])
                entries += 1
    for turn in range(kept, move_count):
        side[moves[turn]] = not side[moves[turn]]
    return most_saved
