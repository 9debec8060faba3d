"""How the nodes of a cube work out their promises after faults, by the rule of each scheme."""

from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.compiling import kernel
from faultroute.support.intrinsics import popcount, wide

LEVEL, VECTOR, MATRIX = range(3)
ABSENT = -1
"""As an index it reads the last node. Whatever is read there is masked out, since no link to it is live."""


@kernel
def survey(
    partners: Indices,
    channels: Indices,
    channel_links: Indices,
    live_links: Mask,
    live_nodes: Mask,
    live: Integers,
    clear: Integers,
) -> None:
    """Set in `live` each node's working dimensions, and in `clear` also those with no live node across them."""
    for node in range(len(live)):
        linked = vacant = 0
        for dimension in range(channels.shape[1]):
            channel, partner = channels[node, dimension], partners[node, dimension]
            linked |= (channel != ABSENT and live_links[channel_links[channel]]) << dimension
            vacant |= (partner == ABSENT or not live_nodes[partner]) << dimension
        live[node], clear[node] = linked, (linked | vacant) * live_nodes[node]


def _two_hop_dimensions(partners: Indices, live: Integers, clear: Integers, node: int) -> int:
    """Return the dimensions j such that two live hops are clear to every address that differs in j and one more bit."""
    everything = covered = (1 << len(partners[node])) - 1
    for first in range(partners.shape[1]):
        onward = wide(clear[partners[node, first]]) if live[node] >> first & 1 else 0
        missed = everything & ~onward & ~(1 << first)
        while missed:
            second = popcount((missed & -missed) - 1)
            if not (live[node] >> second & 1 and clear[partners[node, second]] >> first & 1):
                covered &= ~(1 << first)
                break
            missed &= missed - 1
    return covered


def _matrix_row(partners: Indices, live: Integers, below: Integers, node: int, most_spares: int) -> int:
    row = 0
    for dimension in range(partners.shape[1]):
        onward = popcount(below[partners[node, dimension]] & ~(1 << dimension))
        row |= (onward > most_spares) << dimension
    return row & wide(live[node])


def _count_promising(partners: Indices, live: Integers, below: Integers, node: int) -> int:
    count = 0
    for dimension in range(partners.shape[1]):
        count += live[node] >> dimension & below[partners[node, dimension]] & 1
    return count


@kernel
def fill_promises(
    scheme: int, extended: bool, partners: Indices, live: Integers, clear: Integers, promises: Integers
) -> None:
    """Fill each distance from the one below. A safety level is the length of a vector that stops at its first 0."""
    dimension = partners.shape[1]
    everything = (1 << dimension) - 1
    for distance in range(1, dimension + 1):
        below, row, most_spares = promises[distance - 1], promises[distance], dimension - distance
        for node in range(len(live)):
            if distance == 1:
                row[node] = clear[node] if scheme == MATRIX or clear[node] == everything else 0
            elif distance == 2 and extended:
                covered = _two_hop_dimensions(partners, live, clear, node)
                row[node] = covered if scheme == MATRIX or covered == everything else 0
            elif scheme == MATRIX:
                row[node] = _matrix_row(partners, live, below, node, most_spares)
            elif scheme == LEVEL and not below[node]:
                row[node] = 0
            else:
                row[node] = everything * (_count_promising(partners, live, below, node) > most_spares)
