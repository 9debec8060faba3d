"""Sums over the traced walks of one router under one fault set."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from faultroute.engine.counts import Counts, tally
from faultroute.engine.dependencies import Dependencies
from faultroute.engine.walk_kernel import DELIVERED
from faultroute.engine.walker import Walks
from faultroute.graph.network import Network
from faultroute.graph.traffic import PairList
from faultroute.support.arrays import Floats, Indices, Integers
from faultroute.support.compiling import kernel


class WalkTotals:
    def __init__(self, network: Network) -> None:
        self.counts = Counts()
        self.loads = np.zeros(len(network.neighbors))
        self.dependencies = Dependencies(network)
        self._histogram: Counter[int] = Counter()

    @property
    def hop_histogram(self) -> list[int]:
        return list(self._histogram.values())

    def add(self, pairs: PairList, walks: Walks, shortest: Indices) -> None:
        """Add the walks of `pairs`. Only delivered ones load links, but every hop walked makes a dependency."""
        starts = walks.starts
        self.counts += Counts.total(tally(walks, shortest))
        self._histogram.update(dict(enumerate(np.bincount(walks.hops[walks.outcomes == DELIVERED]).tolist())))
        _add_loads(walks.outcomes[0], starts, walks.channels, pairs.amounts, self.loads)
        self.dependencies.add_walks(walks.channels, walks.lanes, starts, pairs.sources, pairs.targets)


@kernel
def _add_loads(outcomes: NDArray[np.int8], starts: Integers, channels: Indices, amounts: Floats, loads: Floats) -> None:
    for walk in range(len(outcomes)):
        if outcomes[walk] == DELIVERED:
            for hop in range(starts[walk], starts[walk + 1]):
                loads[channels[hop]] += amounts[walk]
