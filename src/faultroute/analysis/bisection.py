"""Bounds on the fewest links between two halves of the live nodes: one proved, and one cut that was found."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from faultroute.analysis.halving import improved
from faultroute.analysis.products import intact_grid
from faultroute.analysis.survivors import Survivors
from faultroute.graph.distances import components, hop_counts
from faultroute.graph.faults import Faults
from faultroute.graph.geometry import Grid
from faultroute.graph.network import Network
from faultroute.support.arrays import Floats, Integers, Mask

MOST_NODES_EXHAUSTIVE = 20
MOST_NODES_SPECTRAL = 2048
_RANDOM_STARTS = 32
_CHANNELS_FOR_RANDOM_STARTS = 2**23
_ROUNDING = 1e-6
"""Taken off a bound before it is rounded up, so that floating-point error cannot raise it."""


class Bisection(NamedTuple):
    low: int
    proof: str
    high: int
    half: Integers
    """The nodes on the smaller side of the cut of `high` links."""


def bisection(faults: Faults, pair_loads: Callable[[Network], Floats | None]) -> Bisection:
    """`pair_loads` may return the load on each channel when every ordered pair of nodes sends one unit."""
    survivors = Survivors(faults)
    if len(survivors.nodes) < 2:
        return Bisection(0, "exhaustive search", 0, survivors.nodes[:0])
    network = survivors.network
    if network.node_count <= MOST_NODES_EXHAUSTIVE:
        side = _best_of_all(network)
        return Bisection(_width(network, side), "exhaustive search", _width(network, side), survivors.nodes[side])
    # However the nodes are halved, the largest component is cut at least this evenly.
    largest = int(np.bincount(components(Faults.numbered(network))).max())
    larger_half = (network.node_count + 1) // 2
    separated_pairs = larger_half * max(largest - larger_half, 0)
    bounds, eigenvectors = {"connectivity": int(separated_pairs > 0)}, []
    if grid := intact_grid(faults):
        bounds["congestion"] = math.ceil(separated_pairs / _dimension_order_load(grid) - _ROUNDING)
    elif separated_pairs and (loads := pair_loads(network)) is not None:
        bounds["congestion"] = _fewest_links_to_carry(np.bincount(network.channel_links, loads), 2 * separated_pairs)
    if network.node_count <= MOST_NODES_SPECTRAL:
        eigenvalues, vectors = np.linalg.eigh(_laplacian(network))
        bounds["eigenvalue"] = math.ceil(eigenvalues[1] * separated_pairs / largest - _ROUNDING)
        eigenvectors = list(vectors.T[1:5])
    proof = max(bounds, key=bounds.__getitem__)
    side = _best_found(network, _rankings(survivors, eigenvectors), bounds[proof])
    return Bisection(bounds[proof], proof, _width(network, side), survivors.nodes[side])


def _width(network: Network, side: Mask) -> int:
    return int(np.count_nonzero(side[network.link_ends[:, 0]] != side[network.link_ends[:, 1]]))


def _best_of_all(network: Network) -> Mask:
    halves = np.arange(2**network.node_count, dtype=np.int32)
    halves = halves[np.bitwise_count(halves) == network.node_count // 2]
    widths = np.zeros(len(halves), np.int64)
    for (first, second), cables in zip(*np.unique(network.link_ends, axis=0, return_counts=True), strict=True):
        widths += cables * ((halves >> first ^ halves >> second) & 1)
    return np.asarray(halves[widths.argmin()] >> np.arange(network.node_count) & 1, np.bool_)


def _dimension_order_load(grid: Grid) -> float:
    """Return the most pairs that cross one channel, when they go axis by axis and the shorter way round."""
    count = math.prod(grid.shape)
    return max(count // side * (side * side // 4) / (2 if grid.wraps and side > 2 else 1) for side in grid.shape)


def _fewest_links_to_carry(link_loads: ArrayLike, traffic: int) -> int:
    """All traffic between the halves crosses the cut, so its links are together at least that loaded."""
    return int(np.searchsorted(np.cumsum(np.sort(link_loads)[::-1]), traffic * (1 - _ROUNDING))) + 1


def _laplacian(network: Network) -> Floats:
    matrix = np.diag(network.degrees.astype(np.float64))
    np.subtract.at(matrix, (network.channel_nodes, network.neighbors), 1)
    return matrix


def _rankings(survivors: Survivors, eigenvectors: list[Floats]) -> Iterator[ArrayLike]:
    """Yield values for the nodes, whose lower half is worth trying as one side."""
    network, geometry = survivors.network, survivors.faults.network.geometry
    yield survivors.nodes
    if isinstance(geometry, Grid):
        yield from geometry.coordinates()[survivors.nodes].T
    yield from eigenvectors
    random, intact = np.random.default_rng(0), Faults.numbered(network)
    for _ in range(min(_RANDOM_STARTS, 1 + _CHANNELS_FOR_RANDOM_STARTS // (len(network.neighbors) + 1))):
        one, other = (hop_counts(intact, int(pole)) for pole in random.integers(network.node_count, size=2))
        yield one - other + random.random(network.node_count)


def _best_found(network: Network, rankings: Iterator[ArrayLike], low: int) -> Mask:
    best = np.arange(network.node_count) < network.node_count // 2
    for ranking in rankings:
        if _width(network, best) == low:
            break
        side = np.zeros_like(best)
        side[np.argsort(ranking, kind="stable")[: network.node_count // 2]] = True
        best = min(best, improved(network, side), key=lambda each: _width(network, each))
    return best
