"""Cycles in a directed graph that is given as a list of arcs, from ``tails[arc]`` to ``heads[arc]``."""

import numpy as np

from faultroute.support.arrays import Integers, Mask
from faultroute.support.compiling import kernel

_NONE = -1


def has_cycle(tails: Integers, heads: Integers) -> bool:
    return bool(_after_cycles(tails, heads).any())


def shortest_cycle(tails: Integers, heads: Integers) -> Integers:
    """Return the arcs of one shortest cycle, in order; none if there is no cycle."""
    arcs = np.flatnonzero(_after_cycles(tails, heads))
    arcs = arcs[_after_cycles(heads[arcs], tails[arcs])]
    if not len(arcs):
        return arcs
    arcs = arcs[np.argsort(tails[arcs], kind="stable")]
    vertices, firsts = np.unique(tails[arcs], return_index=True)
    cycle = np.empty(len(vertices), np.int64)
    length = _search(
        np.append(firsts, len(arcs)),
        np.searchsorted(vertices, tails[arcs]),
        np.searchsorted(vertices, heads[arcs]),
        cycle,
    )
    return arcs[cycle[:length]]


def _after_cycles(tails: Integers, heads: Integers) -> Mask:
    """Mark the arcs that lie on a cycle or can be reached from one."""
    vertex_count = max(tails.max(initial=0), heads.max(initial=0)) + 1
    arcs_in = np.zeros(vertex_count, np.int64)
    _peel(tails, heads, arcs_in, np.full(vertex_count, _NONE), np.empty_like(tails), np.empty_like(tails))
    return arcs_in[tails] > 0


@kernel
def _peel(
    tails: Integers, heads: Integers, arcs_in: Integers, first_arcs: Integers, next_arcs: Integers, stack: Integers
) -> None:
    """Remove arcs that no arc leads to, until none is left. `arcs_in` then counts those that stay."""
    for arc in range(len(tails)):
        next_arcs[arc], first_arcs[tails[arc]] = first_arcs[tails[arc]], arc
        arcs_in[heads[arc]] += 1
    size = 0
    for arc in range(len(tails)):
        if arcs_in[tails[arc]] == 0:
            stack[size] = arc
            size += 1
    while size > 0:
        size -= 1
        vertex = heads[stack[size]]
        arcs_in[vertex] -= 1
        arc = first_arcs[vertex] if arcs_in[vertex] == 0 else _NONE
        while arc != _NONE:
            stack[size] = arc
            size += 1
            arc = next_arcs[arc]


@kernel
def _search(offsets: Integers, tails: Integers, heads: Integers, cycle: Integers) -> int:
    """Search breadth-first from each vertex through higher ones, no deeper than the best cycle so far."""
    vertex_count = len(cycle)
    seen_from, depths = np.empty(vertex_count, np.int64), np.empty(vertex_count, np.int64)
    arrivals, queue = np.empty(vertex_count, np.int64), np.empty(vertex_count, np.int64)
    for vertex in range(vertex_count):
        seen_from[vertex] = _NONE
    best = vertex_count + 1
    for root in range(vertex_count):
        queue[0], depths[root] = root, 0
        front, back = 0, 1
        while front < back and depths[queue[front]] + 1 < best:
            vertex = queue[front]
            front += 1
            for arc in range(offsets[vertex], offsets[vertex + 1]):
                head = heads[arc]
                if head == root:
                    best = depths[vertex] + 1
                    cycle[best - 1] = arc
                    for position in range(best - 2, -1, -1):
                        cycle[position] = arrivals[tails[cycle[position + 1]]]
                elif head > root and seen_from[head] != root:
                    seen_from[head], depths[head], arrivals[head] = root, depths[vertex] + 1, arc
                    queue[back] = head
                    back += 1
    return best
