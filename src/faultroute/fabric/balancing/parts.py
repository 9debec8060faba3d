"""Cutting a damaged network into the connected parts that are routed one by one."""

from collections.abc import Iterator

import numpy as np

from faultroute.fabric.balancing.problem import Part
from faultroute.fabric.survivors import subnetwork
from faultroute.graph.distances import components
from faultroute.graph.faults import Faults, faults_of
from faultroute.graph.network import Network
from faultroute.support.arrays import Floats, Indices, Mask
from faultroute.support.errors import InputError


def connected_parts(faults: Faults, drained: Faults | None = None) -> Iterator[Part]:
    """Yield each part of two switches or more. Drained cables are left out, and drained switches marked."""
    network, drained = faults.network, faults_of(faults.network, drained)
    in_service = (faults | Faults(network, drained.dead_links, faults.dead_nodes)).live_channels
    numbers, slowness = components(faults), _slowness(network, in_service)
    if drained:
        _check_drain(faults, drained, numbers)
    for number in np.flatnonzero(np.bincount(numbers[numbers >= 0]) > 1):
        nodes = np.flatnonzero(numbers == number)
        channels = np.flatnonzero(in_service & (numbers[network.channel_nodes] == number))
        piece = subnetwork(network, nodes, channels)
        yield Part(piece, nodes, channels, slowness[channels], _drain_depths(piece, drained.dead_nodes[nodes]))


def _slowness(network: Network, in_service: Mask) -> Floats:
    """Compare each channel with the fastest. A cable whose rate is not known is taken to have the median rate."""
    if network.fabric is None:
        return np.ones(len(in_service))
    rates = network.fabric.link_cables.rates[network.channel_links]
    known = rates[in_service & (rates > 0)]
    return known.max() / np.where(rates > 0, rates, np.median(known)) if len(known) else np.ones(len(rates))


def _check_drain(faults: Faults, drained: Faults, numbers: Indices) -> None:
    """Refuse a drain that traffic cannot avoid, and name a switch on the smaller side."""
    network = faults.network
    for without in (Faults(network, drained.dead_links, faults.dead_nodes), drained):
        pieces = components(faults | without)
        sizes = np.bincount(pieces[pieces >= 0])
        for number in np.unique(numbers[pieces >= 0]):
            inside = np.flatnonzero((numbers == number) & (pieces >= 0))
            if (pieces[inside] != pieces[inside[0]]).any():
                stranded = network.labels[inside[sizes[pieces[inside]].argmin()]]
                raise InputError(f"nothing can reach {stranded!r} except through what is drained; drain less")
    for number in np.setdiff1d(numbers[numbers >= 0], numbers[~drained.dead_nodes]):
        if len(inside := np.flatnonzero(numbers == number)) > 1:
            raise InputError(f"{network.labels[inside[0]]!r} and every switch that it reaches are drained; drain less")


def _drain_depths(network: Network, drained: Mask) -> Indices:
    depths = np.zeros(network.node_count, np.int32)
    while drained.any():
        depths += drained
        exposed = network.neighbors[~drained[network.channel_nodes]]
        drained = drained & ~np.isin(np.arange(network.node_count), exposed)
    return depths
