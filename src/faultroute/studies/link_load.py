"""The load on links, as `evaluate` and `audit` report it."""

from dataclasses import dataclass, field

import numpy as np

from faultroute.engine.load import Flows, busy_times, lower_bound
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.graph.traffic import Traffic
from faultroute.support.arrays import Floats, read_only

HOTTEST_KEPT = 10
_DECIMALS = 9


@dataclass(frozen=True, kw_only=True)
class Hop:
    """One direction of one cable."""

    switch: str
    port: int
    to_switch: str
    to_port: int
    channel: int = field(repr=False)

    @classmethod
    def of(cls, network: Network, channel: int) -> "Hop":
        back = int(network.reverse[channel])
        return Hop(
            switch=network.labels[network.neighbors[back]],
            port=network.port_number(channel),
            to_switch=network.labels[network.neighbors[channel]],
            to_port=network.port_number(back),
            channel=int(channel),
        )


@dataclass(frozen=True, kw_only=True)
class HotLink(Hop):
    load: float


@dataclass(frozen=True, kw_only=True)
class LinkLoad:
    traffic: str
    max_load: float
    """The most delivered traffic on one direction of one cable between switches; an int where it counts routes."""
    lower_bound: float
    """No routing that delivers every reachable pair has a smaller `max_load`."""
    throughput: float | None
    """The share of its cable's rate at which the busiest endpoint can run before a link is full. It can pass 1."""
    bottleneck: HotLink | None
    """The link that is full first. Where rates differ, it need not be the hottest."""
    hottest: tuple[HotLink, ...]
    loads: Floats = field(repr=False, compare=False)
    """The load on each channel."""
    faults: Faults = field(repr=False, compare=False)


def link_load(
    faults: Faults, traffic: Traffic, flows: Flows, loads: Floats, shortest_hops: float, *, split: bool = False
) -> LinkLoad:
    """Sum up `loads`. `shortest_hops` is their total under shortest paths, and `split` says that routes divide."""
    whole = traffic.is_whole and not split
    number = int if whole else float
    endpoint_times, channel_times = busy_times(traffic.network, flows, loads)

    def highest(values: Floats, count: int) -> tuple[HotLink, ...]:
        levels = np.round(values / (values.max(initial=0) or 1), _DECIMALS)  # Equals stay in the order of their ports.
        channels = [channel for channel in np.argsort(-levels, kind="stable")[:count] if values[channel] > 0]
        return tuple(
            HotLink(**vars(Hop.of(traffic.network, each)), load=number(tidy(loads[each]))) for each in channels
        )

    return LinkLoad(
        traffic=traffic.name,
        max_load=number(tidy(loads.max(initial=0))),
        lower_bound=number(tidy(lower_bound(faults, flows, shortest_hops, whole=whole))),
        throughput=float(endpoint_times.max() / channel_times.max()) if loads.any() else None,
        bottleneck=highest(channel_times, 1)[0] if loads.any() else None,
        hottest=highest(loads, HOTTEST_KEPT),
        loads=read_only(loads),
        faults=faults,
    )


def tidy(value: float) -> float:
    """Drop the last digits, where sums of fractions go astray: 31.999999999999996 is 32."""
    return float(value) if float(value).is_integer() else float(f"{value:.12g}")
