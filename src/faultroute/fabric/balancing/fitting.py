"""Finding the up/down order that given routes break least."""

import numpy as np

from faultroute.fabric.balancing.problem import Graph, Part
from faultroute.fabric.balancing.trees import turn_number
from faultroute.support.arrays import Floats, Indices, Mask
from faultroute.support.compiling import kernel


def fit_order(part: Part, uses: Floats) -> Indices:
    """Return the position of each switch in an order that forbids few of the turns, weighted by their `uses`.

    The order is filled from the back. Whichever switch goes last loses its turns between the others, so take the one
    where those are least used, unless the others need it to stay connected. This is a weighted form of the method in
    Starobinski, Karpovsky and Zakrevski, "Application of network calculus to general topologies using
    turn-prohibition".
    """
    network, graph, uses = part.network, part.graph, uses.copy()
    transit = np.bincount(network.channel_nodes[part.turn_departures], uses, network.node_count).astype(np.float64)
    remaining, needed = np.ones(network.node_count, np.bool_), np.zeros(network.node_count, np.bool_)
    positions, queue = np.zeros((2, network.node_count), np.int32)
    for position in range(network.node_count - 1, 0, -1):
        deepest = remaining & (part.drain_depths == part.drain_depths[remaining].max())
        while True:
            node = int(np.where(deepest & ~needed, transit, np.inf).argmin())
            remaining[node] = False
            if _count_connected(graph, remaining.copy(), int(remaining.argmax()), queue) == position:
                break
            remaining[node] = needed[node] = True
        positions[node] = position
        needed[network.neighbors_of(node)] = False
        _forget_turns(graph, node, uses, transit)
    return positions


@kernel
def _count_connected(graph: Graph, unseen: Mask, start: int, queue: Indices) -> int:
    queue[0], unseen[start] = start, False
    head, tail = 0, 1
    while head < tail:
        for channel in range(graph.offsets[queue[head]], graph.offsets[queue[head] + 1]):
            if unseen[graph.neighbors[channel]]:
                queue[tail], unseen[graph.neighbors[channel]] = graph.neighbors[channel], False
                tail += 1
        head += 1
    return tail


@kernel
def _forget_turns(graph: Graph, node: int, uses: Floats, transit: Floats) -> None:
    """Take the turns from and toward `node` off its neighbors' counts."""
    for outward in range(graph.offsets[node], graph.offsets[node + 1]):
        neighbor, inward = graph.neighbors[outward], graph.reverse[outward]
        for other in range(graph.offsets[neighbor], graph.offsets[neighbor + 1]):
            for turn in (turn_number(graph, outward, other), turn_number(graph, graph.reverse[other], inward)):
                transit[neighbor] -= uses[turn]
                uses[turn] = 0.0
