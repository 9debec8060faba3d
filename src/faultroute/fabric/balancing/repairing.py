"""Mending running routes with few changes.

The first attempt keeps every turn that the old routes make, and admits a new one only if it closes no cycle with them.
That can reach an impasse, and cannot start if the old routes have a cycle. The lane then gets the up/down order that
they break least, which always succeeds.
"""

import numpy as np

from faultroute.fabric.balancing.fitting import fit_order
from faultroute.fabric.balancing.grafting import may_graft
from faultroute.fabric.balancing.orders import order_tolls
from faultroute.fabric.balancing.parts import connected_parts
from faultroute.fabric.balancing.problem import NO_EXIT, Destinations, Graph, Part, Routes
from faultroute.fabric.balancing.rerouting import Draft
from faultroute.fabric.balancing.trees import carry_flows, gather_flows, grow_tree
from faultroute.fabric.balancing.turn_sets import admit, has_cycle, turns_of
from faultroute.graph.faults import Faults
from faultroute.support.arrays import Floats, Indices, Integers
from faultroute.support.compiling import kernel
from faultroute.support.progress import Progress, silent

# In hops. Each outweighs any sum of those before it.
_HIGHEST_PRICE = 1e3
_TURN_AGAINST_ORDER = 1e5
_NEEDED_CHANGE = 1e7
_AVOIDABLE_CHANGE = 1e10

_UNTRIED_TURN = 0.1
_SQUARINGS = 2


def repair_routes(
    faults: Faults,
    destinations: Destinations,
    old: Routes,
    *,
    drained: Faults | None = None,
    progress: Progress = silent,
) -> Routes:
    """Return complete, deadlock-free routes that differ little from `old`. Every destination keeps its lane."""
    routes = Routes(np.full_like(old.exits, NO_EXIT), old.lanes.copy())
    for part in connected_parts(faults, drained):
        numbers, own = part.own(destinations)
        renumbered = np.full(len(faults.live_channels) + 1, NO_EXIT, np.int32)
        renumbered[part.channels] = np.arange(len(part.channels))
        repair = _Repair(part, own, Routes(renumbered[old.exits[np.ix_(numbers, part.nodes)]], old.lanes[numbers]))
        for done, lane in enumerate(lanes := np.unique(repair.old.lanes)):
            progress(done, len(lanes))
            repair.mend_lane(np.flatnonzero(repair.old.lanes == lane))
        part.export(repair.draft.routes, numbers, routes)
    return routes


class _Repair:
    """The routes of one part, as they turn from `old` into those of `draft`."""

    def __init__(self, part: Part, destinations: Destinations, old: Routes) -> None:
        self.part, self.graph, self.destinations, self.old = part, part.graph, destinations, old
        old.exits[np.arange(len(old.exits)), destinations.targets] = NO_EXIT
        self.draft = Draft(part.graph, destinations, part.drain_tolls)
        self.draft.routes = old.copy()
        self.loads = self.draft.loads(_SQUARINGS)
        for destination in range(len(old.exits)):
            self._carry(destination, 1.0)
        self.loads = self.draft.loads(_SQUARINGS)  # Again, now that the peak is known.

    def mend_lane(self, members: Integers) -> None:
        """Give each destination in `members`, which make up one lane, a sound tree."""
        uses = np.zeros(len(self.part.turn_arrivals))
        for destination in members:
            uses[turns_of(self.graph, self.old.exits[destination])] += 1
        ordered = order_tolls(self.part, fit_order(self.part, np.where(self.part.drain_tolls == 0, uses, 0.0)))
        if has_cycle(self.part, uses > 0) or not self._mend_beside_old(members, uses, ordered):
            for destination in members:
                exits = self._mended(destination, ordered)
                assert exits is not None
                self._adopt(destination, exits, ordered)

    def _mend_beside_old(self, members: Integers, uses: Floats, ordered: Floats) -> bool:
        """Mend trees with only those new turns that close no cycle with the old ones. False means an impasse."""
        admitted = uses > 0
        tolls = self.part.drain_tolls + np.select([admitted, ordered == 0], [0, _UNTRIED_TURN], _TURN_AGAINST_ORDER)
        for destination in members:
            while (exits := self._mended(destination, tolls)) is not None:
                turns = turns_of(self.graph, exits)
                for turn in turns[tolls[turns] > 0]:
                    tolls[turn] = 0.0 if admit(self.part, admitted, turn) else np.inf
                if not tolls[turns].any():
                    break
            else:
                return False
            self._adopt(destination, exits, tolls)
        return True

    def _mended(self, destination: int, tolls: Floats) -> Indices | None:
        """Return the old tree if it is sound, else the nearest complete one, or None if the tolls allow none."""
        network, target = self.part.network, self.destinations.targets[destination]
        old: Indices = self.old.exits[destination]
        kept = old != NO_EXIT
        if kept.sum() == len(old) - 1 and not tolls[turns_of(self.graph, old)].any():
            return old
        into_drain = (self.part.drain_depths[network.neighbors[old]] > 0) & (network.neighbors[old] != target)
        changes = np.where(kept & ~into_drain, _AVOIDABLE_CHANGE, _NEEDED_CHANGE)[network.channel_nodes]
        changes[old[kept]] = 0.0
        exits = np.empty_like(old)
        prices = np.minimum(self.loads.prices, _HIGHEST_PRICE) + changes
        return exits if grow_tree(self.graph, prices, tolls, int(target), exits, self.draft.scratch) else None

    def _adopt(self, destination: int, exits: Indices, tolls: Floats) -> None:
        _restore_entries(self.graph, tolls, self.old.exits[destination], exits)
        self._carry(destination, -1.0)
        self.draft.routes.exits[destination] = exits
        self._carry(destination, 1.0)

    def _carry(self, destination: int, sign: float) -> None:
        exits, scratch = self.draft.routes.exits[destination], self.draft.scratch
        gather_flows(self.graph, exits, self.destinations.volumes[self.destinations.rows[destination]], scratch)
        carry_flows(self.graph, self.loads, exits, scratch.flows, sign)


@kernel
def _restore_entries(graph: Graph, tolls: Floats, old: Indices, exits: Indices) -> None:
    """Undo each change that the finished tree does not need."""
    restored = True
    while restored:
        restored = False
        for node in range(len(exits)):
            if old[node] != NO_EXIT and old[node] != exits[node] and may_graft(graph, tolls, exits, node, old[node]):
                exits[node], restored = old[node], True
