"""Giving a network's nodes hypercube addresses, so that neighbors differ in exactly one bit."""

from typing import NamedTuple

import numpy as np

from faultroute.graph.geometry import MAX_CUBE_DIMENSION, Cube, Grid
from faultroute.graph.network import Network
from faultroute.support.arrays import Integers
from faultroute.support.errors import InputError
from faultroute.support.progress import Progress, silent

DEFAULT_BUDGET = 2_000_000


class Placement(NamedTuple):
    cube: Cube
    minimal: bool
    """Whether it is proved that no smaller cube holds the network."""


def as_cube(network: Network) -> Cube:
    """Return the network's own cube geometry, or else an embedding. The error says why there is none."""
    return network.geometry if isinstance(network.geometry, Cube) else place_in_cube(network).cube


def place_in_cube(network: Network, budget: int = DEFAULT_BUDGET, progress: Progress = silent) -> Placement:
    """Embed a network. A search may take back `budget` placements in each dimension that it tries."""
    geometry = network.geometry
    if isinstance(geometry, Cube):
        return Placement(geometry, geometry.dimension == fewest_dimensions(network))
    _refuse_parallel_links(network)
    if isinstance(geometry, Grid) and not (geometry.wraps and any(side % 2 for side in geometry.shape)):
        dimension, addresses = _gray_addresses(geometry)
        minimal = True  # Axes cannot share a dimension, since each link meets every other axis in a square.
    else:
        from faultroute.analysis.embedding_search import search_addresses

        dimension, addresses, minimal = search_addresses(network, budget, progress)
    if dimension > MAX_CUBE_DIMENSION:
        raise InputError(f"{network.name} would take {dimension} dimensions; the limit is {MAX_CUBE_DIMENSION}")
    cube = Cube(dimension, addresses, isometric=Cube(dimension).is_complete(network))
    return Placement(cube, minimal or dimension == fewest_dimensions(network))


def fewest_dimensions(network: Network) -> int:
    """Return the dimension below which a cube has too few nodes or too few ports."""
    return max((network.node_count - 1).bit_length(), int(network.degrees.max()))


def impossible(network: Network, reason: str) -> InputError:
    return InputError(f"{network.name} does not fit in a hypercube: {reason}")


def _refuse_parallel_links(network: Network) -> None:
    ends = network.link_ends[np.lexsort(network.link_ends.T)]
    repeated = ends[1:][(ends[1:] == ends[:-1]).all(axis=1)]
    if len(repeated):
        first, second = (network.labels[node] for node in repeated[0])
        raise impossible(network, f"{first!r} and {second!r} are joined by parallel links")


def _gray_addresses(grid: Grid) -> tuple[int, Integers]:
    """Give each axis its own bits. The middle of a reflected Gray code closes into a ring of any even length."""
    coordinates = grid.coordinates().astype(np.int64)
    dimension, addresses = 0, np.zeros(len(coordinates), np.int64)
    for axis, side in enumerate(grid.shape):
        bits = (side - 1).bit_length()
        positions = coordinates[:, axis] + (2**bits - side) // 2
        addresses |= (positions ^ positions >> 1) << dimension
        dimension += bits
    return dimension, addresses ^ addresses[0]
