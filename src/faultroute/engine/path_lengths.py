"""The length of the shortest live path of each message, which also says whether there is one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultroute.engine.pairs import Pairs
from faultroute.engine.searches import Search, guided_search, two_ended_search
from faultroute.graph.distances import NO_PATH
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.net import Net, with_faults
from faultroute.graph.ruler import BY_SEARCH, FAR
from faultroute.graph.spreading import spread
from faultroute.support.arrays import Indices, Mask
from faultroute.support.compiling import kernel
from faultroute.support.intrinsics import borrowed, wide

_MOST_NODES_TO_TABULATE = 4096


class PathLengths:
    """Measures messages in one network. Each thread needs its own."""

    def __init__(self, net: Net) -> None:
        count = len(net.live_nodes)
        self._net = net
        self._search = Search(
            serial=np.zeros(1, np.int64),
            marks=np.zeros((2, count), np.int64),
            stacks=np.empty((3, count + 1), np.int32),
            components=np.zeros(count, np.int64),
        )

    def scattered(self, fault_sets: FaultSets, pairs: Pairs, *, at_most: Indices | None = None) -> Indices:
        """Return each pair's hops, or `NO_PATH`, at a cost that follows the path and not the network's size.

        `at_most` may give the length of a path that is known, which often spares the search; 0 skips a pair.
        """
        guided = self._net.ruler.method != BY_SEARCH or len(self._net.live_nodes) <= _MOST_NODES_TO_TABULATE
        question = _question(fault_sets, pairs)
        question.lengths[:] = FAR if at_most is None else at_most
        (_measure_guided if guided else _measure_two_ended)(self._net, self._search, question)
        return question.lengths

    def by_target(self, fault_sets: FaultSets, pairs: Pairs) -> Indices:
        """The same, for pairs in which long runs share their target."""
        question = _question(fault_sets, pairs)
        hops, queue, _ = self._search.stacks
        _measure_by_target(self._net, question, hops, queue)
        return question.lengths


class _Question(NamedTuple):
    live_links: Mask
    live_nodes: Mask
    sources: Indices
    targets: Indices
    lengths: Indices


def _question(fault_sets: FaultSets, pairs: Pairs) -> _Question:
    sources, targets = pairs.nodes_under(fault_sets)
    return _Question(fault_sets.live_links, fault_sets.live_nodes, sources, targets, np.empty_like(sources))


def _measuring_with(find: Callable[[Net, Search, int, int, int], int]) -> Callable[[Net, Search, _Question], None]:
    def measure(intact: Net, search: Search, question: _Question) -> None:
        intact, search, question = borrowed(intact), borrowed(search), borrowed(question)
        for row in range(len(question.sources)):
            net = with_faults(intact, question.live_links[row], question.live_nodes[row])
            older, lengths = search.serial[0], question.lengths[row]
            for column in range(len(lengths)):
                source, target = wide(question.sources[row, column]), wide(question.targets[row, column])
                # A search that failed has numbered the whole component that it was shut in.
                parted = max(search.components[source], older) != max(search.components[target], older)
                if parted or not (net.live_nodes[source] and net.live_nodes[target]):
                    lengths[column] = NO_PATH
                elif source == target:
                    lengths[column] = 0
                elif lengths[column] > 1:
                    lengths[column] = find(net, search, source, target, wide(lengths[column]))

    return kernel(measure)


_measure_guided = _measuring_with(guided_search)
_measure_two_ended = _measuring_with(two_ended_search)


@kernel
def _measure_by_target(net: Net, question: _Question, hops: Indices, queue: Indices) -> None:
    for row in range(len(question.sources)):
        live_links, searched = question.live_links[row], -1
        for column in range(question.sources.shape[1]):
            target = wide(question.targets[row, column])
            if target != searched:
                searched = target
                for node in range(len(hops)):
                    hops[node] = NO_PATH
                if question.live_nodes[row, target]:
                    spread(net.offsets, net.neighbors, net.channel_links, live_links, target, NO_PATH, hops, queue)
            question.lengths[row, column] = hops[question.sources[row, column]]
