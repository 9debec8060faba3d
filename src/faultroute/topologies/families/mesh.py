"""A grid without wrap-around links, in any number of dimensions."""

from collections.abc import Iterator
from itertools import count

from faultroute.graph.network import Network
from faultroute.support.limits import capped_power
from faultroute.topologies.contract import Growth, Member, Need, at_least
from faultroute.topologies.families._grids import build_grid, grid_member
from faultroute.topologies.families._sequences import compact_shapes

SIZE_RATIO = 1


def build(shape: tuple[int, ...]) -> Network:
    """Node ``(x, y)`` has the number ``y * width + x``.

    >>> build((4, 4)).neighbors_of(0).tolist()
    [1, 4]
    """
    return build_grid(shape, wraps=False)


def fit(need: Need) -> Iterator[Member]:
    return (grid_member(shape, wraps=False) for shape in compact_shapes(need.nodes))


def growth(axes: int = 2) -> Iterator[Growth]:
    """Equal sides."""
    at_least("mesh", 1, axes=axes)
    for side in count(2):
        yield Growth(capped_power(side, axes), axes * (side - 1), axes * min(side - 1, 2), 1 if side == 2 else axes + 1)
