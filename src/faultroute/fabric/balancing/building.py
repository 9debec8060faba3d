"""New routes for a whole network."""

import math
from dataclasses import dataclass

import numpy as np

from faultroute.fabric.balancing.parts import connected_parts
from faultroute.fabric.balancing.problem import Destinations, Routes
from faultroute.fabric.balancing.search import Search
from faultroute.graph.faults import Faults
from faultroute.support.arrays import Indices
from faultroute.support.errors import InputError
from faultroute.support.limits import MAX_LANES, check_table
from faultroute.support.progress import Progress, silent

MAX_EFFORT = 100
_BYTES_PER_ENTRY = 32
_SWITCH_CHATTER = 0.1
"""What a switch sends beside a host's 1, where routes that the traffic does not use are balanced among themselves."""


@dataclass(frozen=True)
class Settings:
    lanes: int = 1
    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.lanes <= MAX_LANES:
            raise InputError(f"lanes must be from 1 to {MAX_LANES}, got {self.lanes}")
        if not (math.isfinite(self.effort) and 0 < self.effort <= MAX_EFFORT):
            raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, got {self.effort:g}")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, got {self.seed}")


def check_route_count(name: str, destination_count: int, node_count: int) -> None:
    check_table(f"balancing the routes of {name}", destination_count * node_count * _BYTES_PER_ENTRY)


def build_routes(
    faults: Faults,
    destinations: Destinations,
    settings: Settings,
    *,
    leaders: Indices | None = None,
    drained: Faults | None = None,
    progress: Progress = silent,
) -> Routes:
    """Return a tree and a lane for each destination, over all the switches that have a path to it.

    A destination that gets no traffic takes the lane of ``leaders[destination]``, which is lane 0 if that is itself.
    """
    network, count = faults.network, len(destinations.targets)
    routes = Routes.blank(count, network.node_count)
    chatter = np.bincount(network.hosts.nodes, minlength=network.node_count).astype(np.float64) + _SWITCH_CHATTER
    for part in connected_parts(faults, drained):
        numbers, own = part.own(destinations)
        if not len(numbers):
            continue
        busy = (own.volumes > 0).sum(axis=1)[own.rows] > (own.volumes[own.rows, own.targets] > 0)
        background = Destinations(own.targets, np.zeros_like(own.rows), chatter[np.newaxis, part.nodes])
        lanes = settings.lanes
        if not busy.any():
            own, busy, lanes = background, ~busy, 1
        search = Search(part, own.only(busy), settings.effort, np.random.default_rng(settings.seed))
        search.run(lanes, progress)
        part.export(search.routes, numbers[busy], routes)
        if len(idle := numbers[~busy]):
            idle_lanes = routes.lanes[idle if leaders is None else leaders[idle]].astype(np.int64)
            part.export(search.route_aside(background.only(~busy), idle_lanes), idle, routes)
    return routes
