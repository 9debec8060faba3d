"""The search for balanced routes in one connected part.

Several orders race for the first lane, and the winner is refined. Further lanes join one at a time, and the best routes
seen are kept. The search for K + 1 lanes thus begins with the whole search for K, and cannot end worse.
"""

import math

import numpy as np

from faultroute.fabric.balancing.orders import STYLES, draw_order, order_tolls
from faultroute.fabric.balancing.problem import Destinations, Part, Routes
from faultroute.fabric.balancing.rerouting import Draft
from faultroute.fabric.balancing.starts import start_from_trunks, start_greedily
from faultroute.fabric.balancing.trees import grow_tree
from faultroute.support.arrays import Floats, Integers
from faultroute.support.progress import Progress

# A schedule has an entry for each pass over the destinations: how often the steep term of the strain is squared.
_HEAT = (2,)
_FINAL = (2, 3)
_REFINING = (3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7)
_NEW_LANE = (2, 3, 4, 5, 6, 7)
_SIDE_TRAFFIC = (2, 3)

_ROOTS_PER_STYLE = 4
_FINALISTS = 3
_SAMPLED_DESTINATIONS = 24
_PATIENCE = 4
"""A schedule ends early after this many passes that leave the peak where it was."""
_USELESS_LANES = 3
"""After this many new lanes that leave the peak where it was, no more are tried."""
_RACE_STEPS = 3
"""For progress reports, the race takes as long as this many lanes."""
_HOPELESS = 3
"""An order whose first trees have this many times the best peak leaves the race at once."""
_LARGE_PASS = 15_000_000
"""Past this much work in a pass, fewer roots are tried, and a new lane gets down to a third of the passes."""
_CHANNELS_PER_NODE = 40
"""A node's trip through the heap takes as long as looking at this many channels."""


class Search:
    """After `run`, `routes` are the best found, and `tolls` has a row for each lane."""

    def __init__(self, part: Part, destinations: Destinations, effort: float, rng: np.random.Generator) -> None:
        self.part, self.destinations, self.effort, self.rng = part, destinations, effort, rng
        self.count = len(destinations.targets)
        work = self.count * (len(part.channels) + _CHANNELS_PER_NODE * len(part.nodes))
        self.thrift = min(1.0, _LARGE_PASS / work)
        self.score = (math.inf, math.inf)
        self.routes: Routes
        self.tolls: Floats
        in_service = np.flatnonzero(part.drain_depths == 0)
        leaves = np.intersect1d(in_service, destinations.targets)
        self.roots = leaves if len(leaves) else in_service

    def run(self, lanes: int, progress: Progress) -> None:
        steps = lanes + _RACE_STEPS
        draft = self._race(lambda done, total: progress(_RACE_STEPS * done / total, steps))
        self._descend(draft, _REFINING)
        peaks = []
        for lane in range(1, lanes):
            progress(_RACE_STEPS + lane, steps)
            peaks.append(self.score[0])
            if peaks.count(self.score[0]) > _USELESS_LANES:
                return
            draft.tolls = np.vstack([draft.tolls, self._most_helpful_tolls(draft)])
            self._pass(draft, _NEW_LANE[0], np.full(self.count, lane))
            self._descend(draft, _NEW_LANE, max(self.thrift, 1 / 3))

    def route_aside(self, others: Destinations, lanes: Integers) -> Routes:
        """Route destinations that get none of the traffic, in the given lanes, balanced among themselves."""
        draft = Draft(self.part.graph, others, self.tolls)
        start_greedily(draft, lanes, self.rng)
        for squarings in _SIDE_TRAFFIC:
            draft.reroute(self.rng.permutation(len(lanes)), lanes, draft.loads(squarings))
        return draft.routes

    def _race(self, progress: Progress) -> Draft:
        styles = [*STYLES] * math.ceil(_ROOTS_PER_STYLE * self.effort * self.thrift)
        finalists = [Draft(self.part.graph, self.destinations, self._draw_tolls("layered", best_cabled=True))]
        start_from_trunks(finalists[0], self.part)
        self._record(finalists[0])
        self._descend(finalists[0], _HEAT)
        for done, style in enumerate(styles):
            progress(done, len(styles))
            draft = Draft(self.part.graph, self.destinations, self._draw_tolls(style))
            start_greedily(draft, np.zeros(self.count, np.int64), self.rng)
            if draft.score[0] < _HOPELESS * self.score[0]:
                self._descend(draft, _HEAT)
                finalists = sorted([*finalists, draft], key=lambda each: each.score)[:_FINALISTS]
        for draft in finalists:
            self._descend(draft, _FINAL)
        return min(finalists, key=lambda each: each.score)

    def _draw_tolls(self, style: str, *, best_cabled: bool = False) -> Floats:
        degrees = self.part.network.degrees[self.roots]
        root = int(self.rng.choice(self.roots[degrees == degrees.max()] if best_cabled else self.roots))
        return order_tolls(self.part, draw_order(self.part, root, STYLES[style], self.rng))

    def _most_helpful_tolls(self, draft: Draft) -> Floats:
        """Return the one of a few orders in which a sample of the traffic would travel cheapest, as loads stand."""
        prices, exits = draft.loads(_NEW_LANE[0]).prices, np.empty(self.part.network.node_count, np.int32)
        sample = self.destinations.only(self.rng.permutation(self.count)[:_SAMPLED_DESTINATIONS])

        def fare(tolls: Floats) -> float:
            total = 0.0
            for target, row in zip(sample.targets.tolist(), sample.rows, strict=True):
                grow_tree(draft.graph, prices, tolls, target, exits, draft.scratch)
                total += (sample.volumes[row] * draft.scratch.costs).sum()
            return total

        return min(map(self._draw_tolls, [*STYLES] * math.ceil(2 * self.effort)), key=fare)

    def _descend(self, draft: Draft, schedule: tuple[int, ...], share: float = 1.0) -> None:
        """Follow a schedule, stretched by the effort. Each pass offers every destination a random lane."""
        passes = math.ceil(len(schedule) * self.effort * share)
        lowest, idle_passes = draft.score[0], 0
        for step in range(passes):
            lanes = self.rng.integers(len(draft.tolls), size=self.count)
            self._pass(draft, schedule[(2 * step + 1) * len(schedule) // (2 * passes)], lanes)
            idle_passes = 0 if draft.score[0] < lowest else idle_passes + 1
            lowest = min(lowest, draft.score[0])
            if idle_passes >= _PATIENCE * max(1, self.effort):
                return

    def _pass(self, draft: Draft, squarings: int, lanes: Integers) -> None:
        draft.reroute(self.rng.permutation(self.count), lanes, draft.loads(squarings))
        self._record(draft)

    def _record(self, draft: Draft) -> None:
        if draft.score < self.score:
            self.score, self.routes, self.tolls = draft.score, draft.routes.copy(), draft.tolls
