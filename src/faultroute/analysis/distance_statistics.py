"""How far apart all pairs are: in closed form for intact grids and cubes, else by search."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from faultroute.analysis.products import intact_grid
from faultroute.analysis.survivors import Survivors
from faultroute.analysis.waves import SOURCES_PER_BATCH, pairs_by_hops
from faultroute.graph.distances import NO_PATH, hop_counts
from faultroute.graph.faults import Faults
from faultroute.graph.geometry import Grid
from faultroute.support.arrays import Integers, Mask
from faultroute.support.errors import InputError
from faultroute.support.progress import Progress, silent

SECONDS_WORTH_A_WARNING = 60
_SECONDS_PER_CHANNEL = 1.5e-8


@dataclass(frozen=True)
class DistanceStatistics:
    histogram: tuple[int, ...]
    """``histogram[hops]`` counts ordered pairs that are connected. It is empty if there are none."""

    @property
    def pairs(self) -> int:
        return sum(self.histogram)

    @property
    def diameter(self) -> int | None:
        return len(self.histogram) - 1 if self.histogram else None

    @property
    def mean_distance(self) -> float | None:
        return sum(hops * count for hops, count in enumerate(self.histogram)) / self.pairs if self.histogram else None


def distance_statistics(
    faults: Faults, weights: ArrayLike | None = None, progress: Progress = silent, *, sources: Mask | None = None
) -> DistanceStatistics:
    """Count the connected pairs of distinct endpoints at each distance.

    ``weights[node]`` is the number of endpoints on a node, 1 by default. `sources` keeps only the pairs that start
    on the nodes it marks.
    """
    node_count = faults.network.node_count
    endpoints = np.ones(node_count, np.int64) if weights is None else np.asarray(weights, np.int64)
    if endpoints.shape != (node_count,) or (endpoints < 0).any():
        raise InputError(f"weights must be {node_count:,} counts, one for each node")
    senders = endpoints * faults.live_nodes * (True if sources is None else sources)
    if not senders.any():
        return DistanceStatistics(())
    grid = intact_grid(faults)
    if grid is not None and (senders == endpoints[0]).all():
        histogram = _grid_histogram(grid) * endpoints[0] ** 2
    else:
        survivors = Survivors(faults)
        histogram = pairs_by_hops(survivors.network, senders[survivors.nodes], endpoints[survivors.nodes], progress)
    histogram[0] -= senders.sum()
    return DistanceStatistics(tuple(np.trim_zeros(histogram, "b").tolist()))


def expected_seconds(faults: Faults, sources: Mask | None = None) -> float:
    """Guess the time that `distance_statistics` will take, to within a factor of a few."""
    network = faults.network
    if (sources is None and intact_grid(faults)) or not faults.live_links.any():
        return 0.0
    hops = hop_counts(faults, int(network.neighbors[faults.live_channels.argmax()]))
    batches = math.ceil(np.count_nonzero(faults.live_nodes if sources is None else sources) / SOURCES_PER_BATCH)
    reached = np.sort(hops[hops != NO_PATH])
    # A node passes bits on once for each distance that it has to the sources of a batch.
    spread = 1 + 2 * int(reached[:SOURCES_PER_BATCH].max(initial=0)) if sources is None else int(reached.max(initial=0))
    return batches * min(spread, SOURCES_PER_BATCH) * int(faults.live_channels.sum()) * _SECONDS_PER_CHANNEL


def _grid_histogram(grid: Grid) -> Integers:
    """Distances add up over the axes, so their histograms convolve."""

    def along(side: int) -> Integers:
        steps = np.arange(side)
        if grid.wraps:
            return side * np.bincount(np.minimum(steps, side - steps))
        return np.where(steps, 2 * (side - steps), side)

    return reduce(np.convolve, map(along, grid.shape), np.ones(1, np.int64))
