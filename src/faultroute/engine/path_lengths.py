"""The length of the shortest live path of each message, which also says whether there is one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultroute.engine.pairs import Pairs
from faultroute.engine.searches import Search, guided_search, number_all_components, two_ended_search
from faultroute.graph.distances import NO_PATH
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.net import Net, with_faults
from faultroute.graph.ruler import BY_SEARCH
from faultroute.graph.spreading import spread
from faultroute.support.arrays import Indices, Mask, read_only
from faultroute.support.compiling import kernel
from faultroute.support.intrinsics import borrowed, wide

_MOST_NODES_TO_TABULATE = 4096
_NO_LINKS = read_only(np.empty((0, 2), np.int32))
_LINKS_PER_SEARCH = 64
"""Numbering the components of this many links costs about as much as one short search."""


class PathLengths:
    """Measures messages in one network. Each thread needs its own."""

    def __init__(self, net: Net) -> None:
        count = len(net.live_nodes)
        self._net = net
        self._search = Search(
            np.zeros(1, np.int64),
            np.zeros((2, count), np.int64),
            np.empty((3, count + 1), np.int32),
            np.zeros(count, np.int64),
        )

    def scattered(self, fault_sets: FaultSets, pairs: Pairs) -> Indices:
        """Return each pair's hops, or `NO_PATH`, at a cost that follows the path and not the network's size."""
        guided = self._net.ruler.method != BY_SEARCH or len(self._net.live_nodes) <= _MOST_NODES_TO_TABULATE
        question = _question(fault_sets, pairs)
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
    link_ends: Indices
    """Empty unless there are enough pairs to repay numbering all components, while faults keep splitting them."""


def _question(fault_sets: FaultSets, pairs: Pairs) -> _Question:
    if len(fault_sets) != len(pairs.sources):
        raise ValueError("there must be one row of pairs for each fault set")
    sources, targets = pairs.endpoint_nodes.take(pairs.sources), pairs.endpoint_nodes.take(pairs.targets)
    network = fault_sets.network
    link_ends = network.link_ends if network.link_count <= _LINKS_PER_SEARCH * sources.shape[1] else _NO_LINKS
    return _Question(fault_sets.live_links, fault_sets.live_nodes, sources, targets, np.empty_like(sources), link_ends)


def _measuring_with(find: Callable[[Net, Search, int, int], int]) -> Callable[[Net, Search, _Question], None]:
    def measure(intact: Net, search: Search, question: _Question) -> None:
        intact, search, question = borrowed(intact), borrowed(search), borrowed(question)
        splits_lately = 0
        for row in range(len(question.sources)):
            net = with_faults(intact, question.live_links[row], question.live_nodes[row])
            older = search.serial[0]
            if splits_lately > 0 and len(question.link_ends):
                number_all_components(net, search, question.link_ends)
            splits_lately -= 1
            for column in range(question.sources.shape[1]):
                source, target = wide(question.sources[row, column]), wide(question.targets[row, column])
                # A search that failed has numbered the whole component that it was shut in.
                parted = max(search.components[source], older) != max(search.components[target], older)
                length = NO_PATH
                if net.live_nodes[source] and net.live_nodes[target]:
                    if not parted:
                        length = 0 if source == target else find(net, search, source, target)
                    splits_lately = 2 if length == NO_PATH else splits_lately
                question.lengths[row, column] = length

    return kernel(measure)


_measure_guided = _measuring_with(guided_search)
_measure_two_ended = _measuring_with(two_ended_search)


@kernel
def _measure_by_target(net: Net, question: _Question, hops: Indices, queue: Indices) -> None:
    for row in range(len(question.sources)):
        live_links, searched = question.live_links[row], -1
        for column in range(question.sources.shape[1]):
            target = question.targets[row, column]
            if target != searched:
                searched = target
                for node in range(len(hops)):
                    hops[node] = NO_PATH
                if question.live_nodes[row, target]:
                    spread(net.offsets, net.neighbors, net.channel_links, live_links, target, NO_PATH, hops, queue)
            question.lengths[row, column] = hops[question.sources[row, column]]
