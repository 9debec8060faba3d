"""Unicast forwarding tables, as the switches of a fabric hold them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from faultroute.graph.network import Network

TO_SELF = 0
NO_ENTRY = 255


@dataclass(frozen=True, eq=False)
class ForwardingTables:
    network: Network
    """The fabric, with addresses."""
    ports: NDArray[np.uint8]
    """``ports[node, lid]`` is a physical port, `TO_SELF` or `NO_ENTRY`."""
    lanes: NDArray[np.uint8]
    """``lanes[lid]`` is the lane of all traffic to that LID."""
