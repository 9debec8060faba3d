"""The binary hypercube: 2^dimension nodes, linked when their addresses differ in one bit."""

import numpy as np

from faultroute.graph.geometry import Cube
from faultroute.graph.labels import DigitLabels
from faultroute.graph.network import Network
from faultroute.support.errors import InputError
from faultroute.support.limits import capped_power, check_size


def build(dimension: int) -> Network:
    """Port ``p`` flips bit ``p`` of the node number.

    >>> build(3).neighbors_of(0b101).tolist()
    [4, 7, 1]
    """
    if dimension < 1:
        raise InputError(f"a hypercube's dimension must be 1 or more, got {dimension}")
    check_size(f"hypercube:{dimension}", nodes=capped_power(2, dimension))
    ports = np.arange(dimension, dtype=np.int32)
    neighbors = np.arange(2**dimension, dtype=np.int32)[:, None] ^ (1 << ports)
    return Network(
        offsets=np.arange(2**dimension + 1, dtype=np.int32) * dimension,
        neighbors=neighbors.ravel(),
        reverse=(neighbors * dimension + ports).ravel(),
        labels=DigitLabels((2,) * dimension),
        geometry=Cube(dimension, isometric=True),
    )
