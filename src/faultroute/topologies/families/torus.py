"""A grid with wrap-around links, in any number of dimensions."""

from faultroute.graph.network import Network
from faultroute.topologies.families._grids import build_grid


def build(shape: tuple[int, ...]) -> Network:
    """Node ``(x, y)`` has the number ``y * width + x``.

    >>> build((4, 4)).neighbors_of(0).tolist()
    [1, 3, 4, 12]
    """
    return build_grid(shape, wraps=True)
