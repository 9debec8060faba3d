"""Running numbered batches of fault sets. A batch's counts depend on its number, and not on who runs it or when."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultroute.engine.counts import tally
from faultroute.engine.dependencies import Dependencies
from faultroute.engine.pairs import Pairs, all_pairs
from faultroute.engine.path_lengths import PathLengths
from faultroute.engine.reachability import LINKS_PER_SEARCH, reachable_pairs
from faultroute.engine.walk_kernel import DELIVERED
from faultroute.engine.walker import Walker, Walks
from faultroute.faults.sampling import FaultModel
from faultroute.graph.distances import NO_PATH
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.faults import Faults
from faultroute.graph.net import make_net
from faultroute.graph.network import Network
from faultroute.graph.ruler import FAR
from faultroute.routers.loading import Router
from faultroute.studies.sweep.sums import Sums
from faultroute.support.arrays import Indices

MAX_PAIRS_PER_SET = 2**20


def default_pairs_per_set(network: Network) -> int:
    return min(max(network.link_count // 20, 16), 4096)


def sets_per_batch(network: Network, pairs_per_set: int) -> int:
    """Enough work to hide Python's share, on masks that fit the processor's cache. Stored results depend on this."""
    return max(min(8192 // pairs_per_set, 2**21 // (network.link_count + network.node_count), 256), 1)


class Task(NamedTuple):
    fault_count: int
    batches: range
    wanted_from: tuple[int | None, ...]
    """For each router, the first batch that it still needs, if any."""


class Outcome(NamedTuple):
    sums: dict[tuple[int, int], Sums]
    """By batch and router."""
    seconds: float


@dataclass(frozen=True)
class SweepJob:
    model: FaultModel
    routers: list[Router]
    seed: int
    pairs_per_set: int
    deadlock: bool
    interpret: bool

    @property
    def sets_per_batch(self) -> int:
        return sets_per_batch(self.model.network, self.pairs_per_set)

    def start(self) -> Callable[[Task], Outcome]:
        return _Runner(self).run


class _Runner:
    def __init__(self, job: SweepJob) -> None:
        self._job = job
        self._network = job.model.network
        net = make_net(Faults.numbered(self._network))
        self._lengths = PathLengths(net)
        self._walkers = [Walker(router, net, interpret=job.interpret) for router in job.routers]

    def run(self, task: Task) -> Outcome:
        job, started, sums = self._job, time.perf_counter(), {}
        for batch in task.batches:
            random = job.model.stream(job.seed, task.fault_count, batch)
            fault_sets = job.model.draw(random, task.fault_count, job.sets_per_batch)
            pairs = Pairs.drawn(self._network, random, len(fault_sets), job.pairs_per_set)
            routers = [router for router, first in enumerate(task.wanted_from) if first is not None and batch >= first]
            walkers = [self._walkers[router] for router in routers]
            walks, shortest = self._walk(walkers, fault_sets, pairs)
            for router, walker, walked in zip(routers, walkers, walks, strict=True):
                deadlocks = sum(self._can_deadlock(walker, faults) for faults in fault_sets) if job.deadlock else 0
                sums[batch, router] = Sums.of_batch(tally(walked, shortest), deadlocks)
        return Outcome(sums, time.perf_counter() - started)

    def _walk(self, walkers: list[Walker], fault_sets: FaultSets, pairs: Pairs) -> tuple[list[Walks], Indices]:
        """Walk the reachable pairs, and find the shortest live path of at least those that were delivered."""
        if self._network.link_count > LINKS_PER_SEARCH * self._job.pairs_per_set:
            shortest = self._lengths.scattered(fault_sets, pairs)
            return [walker.walk(fault_sets, pairs, shortest != NO_PATH) for walker in walkers], shortest
        reachable = reachable_pairs(fault_sets, pairs)
        walks = [walker.walk(fault_sets, pairs, reachable) for walker in walkers]
        fewest = np.minimum.reduce([np.where(each.outcomes == DELIVERED, each.hops, FAR) for each in walks])
        return walks, self._lengths.scattered(fault_sets, pairs, at_most=np.where(fewest == FAR, 0, fewest))

    def _can_deadlock(self, walker: Walker, faults: Faults) -> bool:
        fault_set, dependencies = FaultSets.of(faults), Dependencies(self._network)
        for pairs in all_pairs(self._network):
            walks = walker.walk(fault_set, pairs, self._lengths.by_target(fault_set, pairs) != NO_PATH, trace=True)
            dependencies.add_walks(walks.channels, walks.lanes, walks.starts)
            if dependencies.has_cycle():
                return True
        return False
