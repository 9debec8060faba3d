"""Many small maximum flows, each from one source to a set of sinks that the source then joins.

As the set grows, the paths get short. With sources in random order all the flows together cost little more than a few
searches of the whole graph for each unit of flow. The idea is from Even, "An algorithm for determining whether the
connectivity of a graph is at least k".
"""

from typing import NamedTuple

import numpy as np

from faultroute.graph.wiring import Wiring
from faultroute.support.arrays import Indices, Integers, Mask, read_only
from faultroute.support.compiling import kernel

UNLIMITED = 2**31 - 1


class _Flow(NamedTuple):
    offsets: Indices
    heads: Indices
    reverse: Indices
    capacities: Indices
    residual: Indices
    room: Indices
    """How many paths may end at each vertex."""
    absorbed: Indices
    closed: Mask
    """The vertices that no path may pass through."""
    changed: Indices
    """The vertices at which the current flow has left a trace, which `is_changed` marks."""
    is_changed: Mask
    queue: Indices
    queued: Mask
    entries: Indices
    """The arc by which the search reached each vertex."""
    branches: Indices
    """The vertex next to the source on the way to each vertex."""
    spent: Mask
    """The branches that have yielded their path in this search."""
    counts: Integers


_CHANGED, _QUEUED = range(2)


class Fans:
    """A directed graph in which each arc has a reverse, and its set of sinks."""

    def __init__(self, wiring: Wiring, capacities: Indices) -> None:
        size = len(wiring.offsets) - 1
        room, absorbed, changed, queue, entries, branches = np.zeros((6, size), np.int32)
        closed, is_changed, queued, spent = np.zeros((4, size), np.bool_)
        offsets, heads, reverse = map(read_only, wiring)
        self._flow = _Flow(
            *(offsets, heads, reverse, capacities, capacities.copy(), room, absorbed, closed),
            *(changed, is_changed, queue, queued, entries, branches, spent, np.zeros(2, np.int64)),
        )

    def restart(self, sources: Integers, sinks: Integers, room: int) -> None:
        """Make the set of sinks anew, as if these sources had had their turn."""
        self._flow.room.fill(0)
        self._flow.closed.fill(False)
        self._flow.room[sinks], self._flow.closed[sources] = room, True

    def narrowest(self, sources: Integers, sinks: Integers, room: int, limit: int) -> tuple[int, Mask] | None:
        """Return the least flow and the source's side of its cut, if a flow is below `limit`.

        After its turn ``sources[i]`` closes, and ``sinks[i]`` takes up to `room` paths.
        """
        side = np.zeros(len(self._flow.room), np.bool_)
        least = _narrowest(self._flow, np.ascontiguousarray(sources), np.ascontiguousarray(sinks), room, limit, side)
        return (least, side) if least < limit else None


def _note_change(flow: _Flow, vertex: int) -> None:
    if not flow.is_changed[vertex]:
        flow.changed[flow.counts[_CHANGED]], flow.is_changed[vertex] = vertex, True
        flow.counts[_CHANGED] += 1


def _augment(flow: _Flow, source: int, last_arc: int) -> None:
    arc, vertex = last_arc, flow.heads[last_arc]
    flow.absorbed[vertex] += 1
    _note_change(flow, vertex)
    while vertex != source:
        flow.residual[arc] -= 1
        flow.residual[flow.reverse[arc]] += 1
        vertex = flow.heads[flow.reverse[arc]]
        _note_change(flow, vertex)
        arc = flow.entries[vertex]


def _add_paths(flow: _Flow, source: int, wanted: int) -> int:
    """Search breadth-first once. Branches of the search tree share no arc, so each can yield a path."""
    for position in range(flow.counts[_QUEUED]):
        flow.queued[flow.queue[position]] = flow.spent[flow.queue[position]] = False
    flow.queue[0], flow.queued[source], flow.branches[source] = source, True, source
    found, head, tail = 0, 0, 1
    while head < tail and found < wanted:
        vertex = flow.queue[head]
        head += 1
        branch = flow.branches[vertex]
        for arc in range(flow.offsets[vertex], flow.offsets[vertex + 1]):
            if flow.spent[branch]:
                break
            if not flow.residual[arc]:
                continue
            reached = flow.heads[arc]
            if flow.absorbed[reached] < flow.room[reached]:
                _augment(flow, source, arc)
                found += 1
                flow.spent[branch] = vertex != source
            elif not (flow.queued[reached] or flow.closed[reached]):
                flow.queue[tail], flow.queued[reached], flow.entries[reached] = reached, True, arc
                flow.branches[reached] = reached if vertex == source else branch
                tail += 1
    flow.counts[_QUEUED] = tail
    return found


def _clear(flow: _Flow) -> None:
    for position in range(flow.counts[_CHANGED]):
        vertex = flow.changed[position]
        flow.absorbed[vertex], flow.is_changed[vertex] = 0, False
        for arc in range(flow.offsets[vertex], flow.offsets[vertex + 1]):
            flow.residual[arc] = flow.capacities[arc]
    flow.counts[_CHANGED] = 0


@kernel
def _narrowest(flow: _Flow, sources: Integers, sinks: Integers, room: int, limit: int, side: Mask) -> int:
    for turn in range(len(sources)):
        paths = 0
        while paths < limit:
            found = _add_paths(flow, sources[turn], limit - paths)
            paths += found
            if not found:
                limit = paths
                for vertex in range(len(side)):
                    side[vertex] = flow.queued[vertex]
        _clear(flow)
        flow.room[sinks[turn]], flow.closed[sources[turn]] = room, True
    return limit
