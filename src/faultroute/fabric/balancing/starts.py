"""Two ways to lay the first trees of a draft."""

import numpy as np

from faultroute.fabric.balancing.problem import Part
from faultroute.fabric.balancing.rerouting import Draft
from faultroute.fabric.balancing.trees import carry_flows, gather_flows, grow_tree
from faultroute.graph.distances import hop_counts
from faultroute.graph.faults import Faults
from faultroute.support.arrays import Floats, Indices, Integers

_TYPICAL_HOPS = 3
# In hops: length comes first, then the trunk, then load.
_TRUNK_DISCOUNT = 0.1
_LOAD_WEIGHT = 0.001


def start_greedily(draft: Draft, lanes: Integers, rng: np.random.Generator) -> None:
    """Give each destination the cheapest tree in its lane, under the load of those before it."""
    draft.reroute(rng.permutation(len(lanes)), lanes, draft.loads(1, _likely_peak(draft)))


def start_from_trunks(draft: Draft, part: Part) -> None:
    """Gather the traffic to each destination on one shortest path, the least loaded.

    This deals a fat tree's destinations evenly over its uplinks, which no sequence of small moves quite achieves.
    """
    graph, destinations, scratch = draft.graph, draft.destinations, draft.scratch
    loads, intact = draft.loads(1, _likely_peak(draft)), Faults.numbered(part.network)
    for target in np.unique(destinations.targets).tolist():
        hops = hop_counts(intact, target)
        for destination in np.flatnonzero(destinations.targets == target):
            exits = draft.routes.exits[destination]
            prices = 1 + _LOAD_WEIGHT * loads.prices
            prices[_trunk(part, hops, loads.prices, target)] -= _TRUNK_DISCOUNT
            grow_tree(graph, prices, draft.tolls[0], target, exits, scratch)
            gather_flows(graph, exits, destinations.volumes[destinations.rows[destination]], scratch)
            carry_flows(graph, loads, exits, scratch.flows, 1.0)
    draft.routes.lanes[:] = 0


def _trunk(part: Part, hops: Indices, prices: Floats, target: int) -> list[int]:
    """Walk away from `target` for as long as possible, against the cheapest channel at each step."""
    network, node = part.network, target
    trunk: list[int] = []
    while True:
        backs = slice(network.offsets[node], network.offsets[node + 1])
        arrivals = network.reverse[backs][hops[network.neighbors[backs]] > hops[node]]
        if not len(arrivals):
            return trunk
        trunk.append(int(arrivals[prices[arrivals].argmin()]))
        node = network.channel_nodes[trunk[-1]]


def _likely_peak(draft: Draft) -> float:
    destinations = draft.destinations
    return _TYPICAL_HOPS * float(destinations.volumes.sum(axis=1)[destinations.rows].sum()) / len(draft.carried)
