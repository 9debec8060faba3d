"""A set of turns that grows for as long as it has no cycle."""

import numpy as np

from faultroute.fabric.balancing.problem import NO_EXIT, Graph, Part
from faultroute.fabric.balancing.trees import turn_number
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel


def turns_of(graph: Graph, exits: Indices) -> Indices:
    """Return the turns that one destination's entries make."""
    arrivals = exits[(exits != NO_EXIT) & (exits[graph.neighbors[exits]] != NO_EXIT)]
    nodes = graph.neighbors[arrivals]
    turns: Indices = graph.turn_starts[exits[nodes]] + graph.reverse[arrivals] - graph.offsets[nodes]
    return turns


def has_cycle(part: Part, turns: Mask) -> bool:
    """Peel off the turns that no other leads to. Only a cycle leaves any."""
    arrivals, departures = part.turn_arrivals[turns], part.turn_departures[turns]
    while not (preceded := np.isin(arrivals, departures, kind="table")).all():
        arrivals, departures = arrivals[preceded], departures[preceded]
    return bool(len(arrivals))


def admit(part: Part, members: Mask, turn: int) -> bool:
    """Add `turn` to `members` unless it would close a cycle, and tell whether it was added."""
    seen, stack = np.zeros(len(part.channels), np.bool_), np.empty(len(part.channels), np.int32)
    members[turn] = not _leads(part.graph, members, part.turn_departures[turn], part.turn_arrivals[turn], seen, stack)
    return bool(members[turn])


@kernel
def _leads(graph: Graph, members: Mask, start: int, goal: int, seen: Mask, stack: Indices) -> bool:
    stack[0], seen[start] = start, True
    height = 1
    while height and not seen[goal]:
        height -= 1
        arrival = stack[height]
        node = graph.neighbors[arrival]
        for departure in range(graph.offsets[node], graph.offsets[node + 1]):
            if not seen[departure] and members[turn_number(graph, arrival, departure)]:
                stack[height], seen[departure] = departure, True
                height += 1
    return bool(seen[goal])
