"""Networks that are products of paths or rings, whose figures have closed forms."""

from faultroute.graph.faults import Faults
from faultroute.graph.geometry import Cube, Grid


def intact_grid(faults: Faults) -> Grid | None:
    """Return the shape of a mesh, torus or complete hypercube in which nothing has failed."""
    geometry = faults.network.geometry
    if faults:
        return None
    if isinstance(geometry, Cube) and geometry.is_complete(faults.network):
        return Grid((2,) * geometry.dimension, wraps=False)
    return geometry if isinstance(geometry, Grid) else None
