"""What meshes and tori share."""

import math

import numpy as np

from faultroute.graph.geometry import Grid
from faultroute.graph.labels import DigitLabels
from faultroute.graph.network import Network
from faultroute.graph.wiring import NO_NEIGHBOR
from faultroute.support.errors import InputError
from faultroute.support.limits import check_size


def build_grid(shape: tuple[int, ...], *, wraps: bool) -> Network:
    """Ports go axis by axis, upward before downward: east, west, north, south. A side of 2 has one link, not two."""
    name = f"{'torus' if wraps else 'mesh'}:{'x'.join(map(str, shape))}"
    if min(shape) < 2:
        raise InputError(f"{name}: every side must be 2 or more")
    node_count = math.prod(shape)
    links = sum(node_count // side * (side if wraps and side > 2 else side - 1) for side in shape)
    check_size(name, nodes=node_count, links=links)
    grid = Grid(shape, wraps)
    nodes, coordinates = np.arange(node_count), grid.coordinates()
    ports = []
    for axis, side in enumerate(shape):
        for direction in (1, -1):
            moved = coordinates[:, axis] + direction
            present = (moved % side == moved) | (wraps and side > 2)
            neighbors = nodes + (moved % side - coordinates[:, axis]) * math.prod(shape[:axis])
            ports.append(np.where(present, neighbors, NO_NEIGHBOR))
    labels = DigitLabels(shape, separator=",", lowest_first=True)
    return Network.from_ports(np.column_stack(ports), labels=labels, geometry=grid)
