"""The addresses and cabling of an InfiniBand fabric."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from faultroute.support.arrays import Floats, Indices

Guids = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Cables:
    """The width and speed of cables; 0 and ``""`` where they are not known."""

    widths: Indices
    speeds: tuple[str, ...]
    """Such as ``"QDR"`` or ``"NDR"``."""
    rates: Floats
    """Gb/s of data in each direction, all lanes together."""


@dataclass(frozen=True, eq=False)
class FabricAddresses:
    """What a subnet manager knows about a network. A GUID or LID of 0 is not known.

    ``switch_*`` arrays go by node, ``host_*`` arrays by host, and a host is one connected adapter port.
    """

    switch_guids: Guids
    switch_lids: Indices
    switch_port_counts: Indices
    channel_ports: Indices
    """The physical port, from 1, by which each channel leaves its switch."""
    link_cables: Cables
    host_guids: Guids
    """The GUID of the adapter's port."""
    host_adapter_guids: Guids
    """The GUID of the adapter itself, which its ports share."""
    host_lids: Indices
    host_lmcs: Indices
    """A host owns ``2**lmc`` LIDs, from its own upward."""
    host_switch_ports: Indices
    """The physical port of its switch that each host is cabled to."""
    host_adapter_ports: Indices
    host_cables: Cables
