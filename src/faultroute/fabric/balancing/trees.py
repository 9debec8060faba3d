"""One destination's tree: growing it, and putting its traffic on the channels."""

from typing import NamedTuple

import numpy as np

from faultroute.fabric.balancing.problem import NO_EXIT, Graph
from faultroute.fabric.balancing.strain import Loads, add_flow, added_strain
from faultroute.support.arrays import Floats, Indices
from faultroute.support.compiling import kernel

_SETTLED = -1


class Scratch(NamedTuple):
    """Working space, by node."""

    costs: Floats
    flows: Floats
    """The traffic that leaves each node."""
    leaves_first: Indices
    """The nodes other than the target, each before the one that it forwards to."""
    marks: Indices
    heap: Indices


def make_scratch(node_count: int) -> Scratch:
    return Scratch(*np.zeros((2, node_count)), *np.zeros((3, node_count), np.int32))


def turn_number(graph: Graph, arrival: int, departure: int) -> int:
    """Return the number of the turn from one channel into the next."""
    return int(graph.turn_starts[departure] + graph.reverse[arrival] - graph.offsets[graph.neighbors[arrival]])


def _rise(scratch: Scratch, node: int, place: int) -> None:
    """Put `node` in the heap at `place` or above. `marks` holds each node's place."""
    while place > 0 and scratch.costs[scratch.heap[(place - 1) >> 1]] > scratch.costs[node]:
        scratch.heap[place] = scratch.heap[(place - 1) >> 1]
        scratch.marks[scratch.heap[place]] = place
        place = (place - 1) >> 1
    scratch.heap[place] = node
    scratch.marks[node] = place


def _drop_top(scratch: Scratch, last: int) -> None:
    """Remove the cheapest node from a heap whose last place is `last`."""
    place, child = 0, 1
    while child < last:
        if child + 1 < last:
            child += scratch.costs[scratch.heap[child + 1]] < scratch.costs[scratch.heap[child]]
        scratch.heap[place] = scratch.heap[child]
        scratch.marks[scratch.heap[place]] = place
        place, child = child, 2 * child + 1
    _rise(scratch, scratch.heap[last], place)


@kernel
def grow_tree(graph: Graph, prices: Floats, tolls: Floats, target: int, exits: Indices, scratch: Scratch) -> bool:
    """Fill `exits` by Dijkstra's method, paying `prices` for channels and `tolls` for turns.

    Returns whether every node was reached, which the tolls of an up/down order always allow.
    """
    costs = scratch.costs
    for node in range(len(exits)):
        exits[node], costs[node] = NO_EXIT, np.inf
    costs[target], scratch.heap[0] = 0.0, target
    waiting, reached = 1, 0
    while waiting:
        node = scratch.heap[0]
        waiting -= 1
        reached += 1
        _drop_top(scratch, waiting)
        turns = graph.turn_starts[exits[node]] - graph.offsets[node]
        for back in range(graph.offsets[node], graph.offsets[node + 1]):
            sender, arrival = graph.neighbors[back], graph.reverse[back]
            cost = costs[node] + prices[arrival] + (0.0 if node == target else tolls[turns + back])
            if cost < costs[sender]:
                if exits[sender] == NO_EXIT:
                    scratch.marks[sender] = waiting
                    waiting += 1
                costs[sender], exits[sender] = cost, arrival
                _rise(scratch, sender, scratch.marks[sender])
    return reached == len(exits)


@kernel
def gather_flows(graph: Graph, exits: Indices, volumes: Floats, scratch: Scratch) -> None:
    """Fill `flows` and `leaves_first` for a complete tree."""
    children, flows = scratch.marks, scratch.flows
    for node in range(len(exits)):
        children[node], flows[node] = 0, volumes[node]
    for channel in exits:
        if channel != NO_EXIT:
            children[graph.neighbors[channel]] += 1
    count = 0
    for leaf in range(len(exits)):
        node = leaf
        while children[node] == 0 and exits[node] != NO_EXIT:
            parent = graph.neighbors[exits[node]]
            flows[parent] += flows[node]
            children[parent] -= 1
            children[node] = _SETTLED
            scratch.leaves_first[count] = node
            count += 1
            node = parent


@kernel
def carry_flows(graph: Graph, loads: Loads, exits: Indices, flows: Floats, sign: float) -> float:
    """Add a tree's `flows` to the loads, or take them off with a `sign` of -1. Returns the change in strain."""
    change = 0.0
    for node in range(len(exits)):
        if exits[node] != NO_EXIT and flows[node] > 0:
            change += added_strain(graph, loads, exits[node], sign * flows[node])
            add_flow(graph, loads, exits[node], sign * flows[node])
    return change
