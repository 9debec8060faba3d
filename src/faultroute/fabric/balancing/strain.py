"""The cost that the search lowers: a smooth stand-in for the load of the hottest channel."""

from typing import NamedTuple

from faultroute.fabric.balancing.problem import Graph
from faultroute.support.arrays import Floats

_STEEPNESS = 10.0
"""At the peak load, the steep term charges this many hops for crossing a channel."""


class Loads(NamedTuple):
    """The traffic on each channel, and the curve by which it is judged."""

    carried: Floats
    prices: Floats
    """The slope of `strain` at each channel's load, in hops."""
    peak: float
    """The load at which the curve turns steep."""
    squarings: int
    """The steep term has the power ``2**squarings``."""


def strain(graph: Graph, loads: Loads, channel: int, extra: float) -> float:
    """Return the cost of a channel with `extra` traffic on it.

    The linear term keeps routes short, the square spreads them everywhere, and the high power levels the peak.
    """
    carried = loads.carried[channel] + extra
    share = carried * graph.slowness[channel] / loads.peak
    return float(carried * (1.0 + 0.5 * share + _steep(loads, share) / ((1 << loads.squarings) + 1)))


def added_strain(graph: Graph, loads: Loads, channel: int, flow: float) -> float:
    return strain(graph, loads, channel, flow) - strain(graph, loads, channel, 0.0)


def add_flow(graph: Graph, loads: Loads, channel: int, flow: float) -> None:
    loads.carried[channel] += flow
    share = loads.carried[channel] * graph.slowness[channel] / loads.peak
    loads.prices[channel] = 1.0 + share + _steep(loads, share)


def _steep(loads: Loads, share: float) -> float:
    for _ in range(loads.squarings):
        share *= share
    return _STEEPNESS * share
