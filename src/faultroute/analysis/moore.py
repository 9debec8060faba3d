"""The Moore bounds: no network does better than a tree that branches fully around every node."""

from typing import NamedTuple


class MooreBounds(NamedTuple):
    diameter: int
    mean_distance: float


def moore_bounds(node_count: int, degree: int) -> MooreBounds:
    """Return the least diameter and mean distance of two or more connected nodes with at most `degree` links each.

    >>> moore_bounds(10, 3)  # The Petersen graph meets both.
    MooreBounds(diameter=2, mean_distance=1.6666666666666667)
    """
    if degree <= 2:  # Nothing branches, so the best network is a ring.
        return MooreBounds(node_count // 2, node_count**2 // 4 / (node_count - 1))
    unplaced, room, hops, total = node_count - 1, degree, 0, 0
    while unplaced > 0:
        hops += 1
        total += hops * min(room, unplaced)
        unplaced -= room
        room *= degree - 1
    return MooreBounds(hops, total / (node_count - 1))
