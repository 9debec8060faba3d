"""Running one router over batches of messages."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultroute.engine.diagnosis import mishandled, reported
from faultroute.engine.pairs import Pairs
from faultroute.engine.walk_kernel import (
    DELIVERED,
    TRACED,
    UNREACHABLE,
    Batch,
    Scratch,
    compiled_walk,
    hop_cap,
    plain_walk,
)
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.net import Net
from faultroute.routers.contract import MESSAGE_WORDS
from faultroute.routers.loading import Router
from faultroute.support.arrays import Indices, Integers, Mask


@dataclass(frozen=True, eq=False)
class Walks:
    """What became of each message, in tables shaped like the pairs."""

    outcomes: NDArray[np.int8]
    hops: Indices
    """For a message that looped, the hops until that was noticed; they go all the way round the loop."""
    channels: Indices
    """If traced, the channel of every hop, one walk after another."""
    lanes: Indices
    words: Integers
    """If the walker keeps them, the message's words as it left on each hop."""

    @property
    def starts(self) -> Integers:
        """Where each walk starts in `channels`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.hops, dtype=np.int64)])


class Walker:
    """A router with its own copy of what it writes. Each thread needs its own, and its own `net` from `make_net`."""

    def __init__(self, router: Router, net: Net, *, interpret: bool = False, keep_words: bool = False) -> None:
        self.router = router
        self.state = _thread_copy(router.state)
        self._net = net
        self._interpret = interpret
        self._keep_words = keep_words
        self._walk = plain_walk(router.functions) if interpret else compiled_walk(router.functions)
        self._prepared_for: FaultSets | None = None
        self._trace_per_message = 16
        self._counters, self._words, self._checkpoint = np.zeros((3, MESSAGE_WORDS), np.int64)
        self._notes = np.zeros((router.network.node_count, 2), np.int64)

    def walk(self, fault_sets: FaultSets, pairs: Pairs, reachable: Mask, *, trace: bool = False) -> Walks:
        """Walk the pairs marked `reachable`. Passing the same single fault set again does not prepare it again."""
        if not len(fault_sets) == len(pairs.sources) or reachable.shape != pairs.sources.shape:
            raise ValueError("there must be one row of pairs for each fault set, and one flag for each pair")
        if self.router.refit and len(fault_sets) > 1:
            rows = [
                self.walk(FaultSets.of(fault_sets[row]), pairs.row(row), reachable[row : row + 1], trace=trace)
                for row in range(len(fault_sets))
            ]
            return Walks(*(np.concatenate(parts) for parts in zip(*(vars(row).values() for row in rows), strict=True)))
        walks = self._run(fault_sets, pairs, reachable, self._trace_per_message * reachable.size + 1 if trace else 0)
        traced = int(self._counters[TRACED])
        if traced > len(walks.channels):
            self._trace_per_message = 2 * traced // reachable.size
            walks = self._run(fault_sets, pairs, reachable, traced)
        return Walks(walks.outcomes, walks.hops, walks.channels[:traced], walks.lanes[:traced], walks.words[:traced])

    def _run(self, fault_sets: FaultSets, pairs: Pairs, reachable: Mask, trace_size: int) -> Walks:
        prepared = fault_sets is self._prepared_for
        outcomes = np.where(reachable, np.int8(DELIVERED), np.int8(UNREACHABLE))
        channels, lanes = np.empty((2, trace_size), np.int32)
        words = np.empty((trace_size if self._keep_words else 0, MESSAGE_WORDS), np.int64)
        walks = Walks(outcomes, np.zeros(outcomes.shape, np.int32), channels, lanes, words)
        ends = pairs.endpoint_nodes, pairs.endpoint_hosts, pairs.sources, pairs.targets
        batch = Batch(fault_sets.live_links, fault_sets.live_nodes, *ends, walks.outcomes, walks.hops)
        cap = hop_cap(len(self._net.neighbors))
        scratch = Scratch(cap, self._counters, self._words, self._checkpoint, self._notes, channels, lanes, words)
        self._counters[TRACED] = 0
        self._prepared_for = None
        with reported(self.router, interpreted=self._interpret):
            if self.router.refit and not prepared:
                self.router.refit(fault_sets[0], self.state)
            if not self._walk(self._net, self.state, batch, scratch, prepared):
                raise mishandled(self.router, batch, scratch)
        self._prepared_for = fault_sets if len(fault_sets) == 1 else None
        return walks


def _thread_copy(state: Any) -> Any:
    if isinstance(state, tuple):
        members = map(_thread_copy, state)
        return state._make(members) if hasattr(state, "_make") else tuple(members)
    return state.copy() if isinstance(state, np.ndarray) and state.flags.writeable else state
