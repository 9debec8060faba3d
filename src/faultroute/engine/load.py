"""What traffic asks of a network whatever the routing, and what given link loads allow."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from faultroute.graph.distances import components
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.graph.traffic import Traffic
from faultroute.support.arrays import Floats, Indices, Integers

_TRUSTED_DECIMALS = 4


class Flows(NamedTuple):
    """The traffic that has a path."""

    pairs_from: Integers
    """The pairs whose source is at each node."""
    leaving: Floats
    """The amount that each node's endpoints send to other nodes."""
    arriving: Floats
    sent: Floats
    """The amount that each endpoint sends."""
    received: Floats

    @property
    def pair_count(self) -> int:
        return int(self.pairs_from.sum())


def reachable_flows(faults: Faults, traffic: Traffic) -> Flows:
    nodes, node_count = traffic.network.endpoint_nodes, faults.network.node_count
    parts = components(faults)[nodes]
    if traffic.listed is None:
        peers = np.where(parts < 0, 0, np.bincount(parts + 1)[parts + 1] - 1)
        elsewhere = np.where(parts < 0, 0, peers + 1 - np.bincount(nodes)[nodes])
        leaving, sent = _sums(nodes, elsewhere, node_count), peers.astype(np.float64)
        return Flows(_sums(nodes, peers, node_count).astype(np.int64), leaving, leaving, sent, sent)
    sources, targets, amounts = traffic.listed
    joined = (parts[sources] == parts[targets]) & (parts[sources] >= 0)
    crossing = amounts * (joined & (nodes[sources] != nodes[targets]))
    leaving, arriving = (_sums(nodes[ends], crossing, node_count) for ends in (sources, targets))
    sent, received = (_sums(ends, amounts * joined, len(nodes)) for ends in (sources, targets))
    return Flows(np.bincount(nodes[sources[joined]], minlength=node_count), leaving, arriving, sent, received)


def lower_bound(faults: Faults, flows: Flows, shortest_hops: float, *, whole: bool) -> float:
    """Return a load that some channel must reach under any routing that delivers all of `flows`.

    It is the larger of two: `shortest_hops`, summed over the traffic, spread over all live channels; and one switch's
    own traffic spread over its cables. If routes are `whole` units, it rounds up.
    """
    degrees = live_degrees(faults)
    busiest_switch = (np.maximum(flows.leaving, flows.arriving) / degrees.clip(min=1)).max()
    bound = float(max(shortest_hops / max(degrees.sum(), 1), busiest_switch))
    return math.ceil(round(bound, _TRUSTED_DECIMALS)) if whole else bound


def busy_times(network: Network, flows: Flows, loads: Floats) -> tuple[Floats, Floats]:
    """Return how long each endpoint's cable, and each channel, takes to carry its traffic.

    All cables count as equally fast unless all their rates are known.
    """
    fabric, amounts = network.fabric, np.maximum(flows.sent, flows.received)
    if fabric is not None and network.hosts:
        host_rates, link_rates = fabric.host_cables.rates[network.endpoint_hosts], fabric.link_cables.rates
        if host_rates.all() and link_rates.all():
            return amounts / host_rates, loads / link_rates[network.channel_links]
    return amounts, loads


def live_degrees(faults: Faults) -> Integers:
    return np.bincount(faults.network.channel_nodes[faults.live_channels], minlength=faults.network.node_count)


def _sums(groups: Indices, values: ArrayLike, group_count: int) -> Floats:
    return np.bincount(groups, values, group_count).astype(np.float64)
