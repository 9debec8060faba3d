"""A set of routes that improves by taking out one destination at a time and routing it again."""

import numpy as np

from faultroute.fabric.balancing.grafting import graft_branches
from faultroute.fabric.balancing.problem import Destinations, Graph, Routes
from faultroute.fabric.balancing.strain import Loads, add_flow
from faultroute.fabric.balancing.trees import Scratch, carry_flows, gather_flows, grow_tree, make_scratch
from faultroute.support.arrays import Floats, Indices, Integers
from faultroute.support.compiling import kernel

_UNROUTED = -1


class Draft:
    """Routes in the making, the loads that they cause, and the turn tolls of each lane."""

    def __init__(self, graph: Graph, destinations: Destinations, tolls: Floats) -> None:
        self.graph, self.destinations, self.tolls = graph, destinations, np.atleast_2d(tolls)
        node_count = len(graph.offsets) - 1
        self.routes = Routes.blank(len(destinations.targets), node_count, _UNROUTED)
        self.carried = np.zeros(len(graph.neighbors))
        self.scratch = make_scratch(node_count)

    @property
    def score(self) -> tuple[float, float]:
        """The peak load for its channel's rate, then the sum of squares. Lower is better."""
        weighted = self.carried * self.graph.slowness
        return float(weighted.max()), float(np.square(weighted).sum())

    def loads(self, squarings: int, peak: float = 0.0) -> Loads:
        """Return the loads under a curve that turns steep at `peak`, by default the present one."""
        loads = Loads(self.carried, np.empty_like(self.carried), peak or self.score[0] or 1.0, squarings)
        _set_prices(self.graph, loads)
        return loads

    def reroute(self, sequence: Integers, lanes: Integers, loads: Loads) -> None:
        """Try a new tree for each destination of `sequence`, in ``lanes[destination]``, and keep the better one."""
        trial = np.empty_like(self.scratch.heap)
        _reroute(self.graph, self.destinations, self.routes, loads, self.tolls, sequence, lanes, trial, self.scratch)


@kernel
def _set_prices(graph: Graph, loads: Loads) -> None:
    for channel in range(len(loads.carried)):
        add_flow(graph, loads, channel, 0.0)


@kernel
def _reroute(
    graph: Graph,
    destinations: Destinations,
    routes: Routes,
    loads: Loads,
    tolls: Floats,
    sequence: Integers,
    lanes: Integers,
    trial: Indices,
    scratch: Scratch,
) -> None:
    for destination in sequence:
        exits, target, lane = routes.exits[destination], destinations.targets[destination], lanes[destination]
        volumes = destinations.volumes[destinations.rows[destination]]
        present = np.inf
        if routes.lanes[destination] != _UNROUTED:
            gather_flows(graph, exits, volumes, scratch)
            graft_branches(graph, loads, tolls[routes.lanes[destination]], target, exits, scratch)
            present = -carry_flows(graph, loads, exits, scratch.flows, -1.0)

        grow_tree(graph, loads.prices, tolls[lane], target, trial, scratch)
        gather_flows(graph, trial, volumes, scratch)
        carry_flows(graph, loads, trial, scratch.flows, 1.0)
        graft_branches(graph, loads, tolls[lane], target, trial, scratch)
        offered = -carry_flows(graph, loads, trial, scratch.flows, -1.0)

        if offered < present:
            routes.lanes[destination] = lane
            for node in range(len(exits)):
                exits[node] = trial[node]
        else:
            gather_flows(graph, exits, volumes, scratch)
        carry_flows(graph, loads, exits, scratch.flows, 1.0)
