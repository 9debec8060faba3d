"""Improving a tree one branch at a time.

Dijkstra's method prices each route as if it were alone. Moving a branch with all its traffic, at its exact cost, is
what levels the last few percent.
"""

from faultroute.fabric.balancing.problem import NO_EXIT, Graph
from faultroute.fabric.balancing.strain import Loads, add_flow, added_strain
from faultroute.fabric.balancing.trees import Scratch, turn_number
from faultroute.support.arrays import Floats, Indices
from faultroute.support.compiling import kernel

_ROUNDING = 1e-9


def may_graft(graph: Graph, tolls: Floats, exits: Indices, node: int, channel: int) -> bool:
    """Tell whether every turn stays free if `node` forwards by `channel`. Free turns form no cycle, so no loop can."""
    onward = exits[graph.neighbors[channel]]
    if onward != NO_EXIT and tolls[turn_number(graph, channel, onward)] > 0:
        return False
    for back in range(graph.offsets[node], graph.offsets[node + 1]):
        arrival = graph.reverse[back]
        if exits[graph.neighbors[back]] == arrival and tolls[turn_number(graph, arrival, channel)] > 0:
            return False
    return True


def _price_routes(graph: Graph, loads: Loads, exits: Indices, target: int, scratch: Scratch) -> None:
    """Fill `costs` with the price of each node's route."""
    scratch.costs[target] = 0.0
    for position in range(len(exits) - 2, -1, -1):
        node = scratch.leaves_first[position]
        scratch.costs[node] = loads.prices[exits[node]] + scratch.costs[graph.neighbors[exits[node]]]


def _strain_until(graph: Graph, loads: Loads, exits: Indices, channel: int, end: int, flow: float) -> float:
    change = added_strain(graph, loads, channel, flow)
    while graph.neighbors[channel] != end:
        channel = exits[graph.neighbors[channel]]
        change += added_strain(graph, loads, channel, flow)
    return change


def _send_until(graph: Graph, loads: Loads, exits: Indices, flows: Floats, node: int, end: int, flow: float) -> None:
    while node != end:
        add_flow(graph, loads, exits[node], flow)
        node = graph.neighbors[exits[node]]
        flows[node] += flow


def _junction(graph: Graph, exits: Indices, marks: Indices, node: int, channel: int) -> int:
    """Return where the route that starts with `channel` joins that of `node`."""
    step = node
    while exits[step] != NO_EXIT:
        step = graph.neighbors[exits[step]]
        marks[step] = node
    step = graph.neighbors[channel]
    while marks[step] != node:
        step = graph.neighbors[exits[step]]
    return int(step)


@kernel
def graft_branches(graph: Graph, loads: Loads, tolls: Floats, target: int, exits: Indices, scratch: Scratch) -> None:
    """Move each branch of a carried tree where that lowers the strain."""
    _price_routes(graph, loads, exits, target, scratch)
    for node in range(len(exits)):
        scratch.marks[node] = -1
    for position in range(len(exits) - 1):
        node = scratch.leaves_first[position]
        flow = scratch.flows[node]
        if flow <= 0:
            continue
        # Strain is convex, so prices never understate a gain. Try only the most promising move.
        choice = exits[node]
        lowest = scratch.costs[graph.neighbors[choice]] - added_strain(graph, loads, choice, -flow) / flow
        for channel in range(graph.offsets[node], graph.offsets[node + 1]):
            onward = scratch.costs[graph.neighbors[channel]]
            if onward + loads.prices[channel] < lowest and channel != exits[node]:
                price = onward + added_strain(graph, loads, channel, flow) / flow
                if price < lowest and may_graft(graph, tolls, exits, node, channel):
                    choice, lowest = channel, price
        if choice == exits[node]:
            continue
        end = _junction(graph, exits, scratch.marks, node, choice)
        saved = -_strain_until(graph, loads, exits, exits[node], end, -flow)
        spent = _strain_until(graph, loads, exits, choice, end, flow)
        if spent < saved * (1 - _ROUNDING):
            _send_until(graph, loads, exits, scratch.flows, node, end, -flow)
            exits[node] = choice
            _send_until(graph, loads, exits, scratch.flows, node, end, flow)
