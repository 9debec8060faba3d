"""Every pair under one fault set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faultroute.engine.counts import Counts, Figures, figures_of, tally
from faultroute.engine.pairs import all_pairs, endpoint_count
from faultroute.engine.path_lengths import PathLengths
from faultroute.engine.walk_kernel import DELIVERED
from faultroute.engine.walker import Walker
from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph.distances import NO_PATH
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.faults import Faults, faults_of
from faultroute.graph.net import make_net
from faultroute.routers.loading import RouterLike, load_routers
from faultroute.studies.rows import Rows
from faultroute.support.progress import Progress, silent


@dataclass(frozen=True, kw_only=True)
class Evaluation(Figures):
    router: str
    hop_histogram: list[int]
    """How many delivered messages took 0, 1, 2, ... hops."""


def evaluate(
    network: NetworkLike,
    routers: RouterLike | Iterable[RouterLike],
    *,
    faults: Faults | None = None,
    interpret: bool = False,
    progress: Progress = silent,
) -> Rows[Evaluation]:
    """Send a message between every ordered pair of endpoints, with each router."""
    network = load_network(network)
    faults = faults_of(network, faults)
    net, fault_sets = make_net(faults), FaultSets.of(faults)
    lengths = PathLengths(net)
    walkers = [Walker(router, net, interpret=interpret) for router in load_routers(network, routers)]
    counts = [Counts() for _ in walkers]
    histograms: list[Counter[int]] = [Counter() for _ in walkers]
    for pairs in all_pairs(network):
        shortest = lengths.by_target(fault_sets, pairs)
        for position, walker in enumerate(walkers):
            walks = walker.walk(fault_sets, pairs, shortest != NO_PATH)
            counts[position] += Counts.total(tally(walks, shortest))
            histograms[position].update(dict(enumerate(np.bincount(walks.hops[walks.outcomes == DELIVERED]).tolist())))
        progress(counts[0].messages, endpoint_count(network) * (endpoint_count(network) - 1))
    return Rows(
        Evaluation(router=walker.router.name, hop_histogram=list(histogram.values()), **figures_of(total))
        for walker, total, histogram in zip(walkers, counts, histograms, strict=True)
    )
