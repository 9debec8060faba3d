"""Up/down orders of the switches, which make a lane free of deadlock.

Every switch but the first has a neighbor earlier in the order. A route may go toward the front and then toward the
back, never the other way round. See Schroeder and others, "Autonet: a high-speed, self-configuring local area network
using point-to-point links".
"""

import heapq
from collections.abc import Callable

import numpy as np

from faultroute.fabric.balancing.problem import Part
from faultroute.graph.distances import hop_counts
from faultroute.graph.faults import Faults
from faultroute.support.arrays import Floats, Indices

Style = Callable[[int, int, int], tuple[int, int]]
"""Ranks a switch that could come next, lowest first: from its links to those placed, its hops from the root, and the
position of its latest placed neighbor."""

STYLES: dict[str, Style] = {
    "winding": lambda links, hops, latest: (-links, -latest),  # Fills a grid row by row, then plane by plane.
    "near": lambda links, hops, latest: (-links, hops),
    "far": lambda links, hops, latest: (-links, -hops),
    "layered": lambda links, hops, latest: (hops, -links),  # From a leaf, allows all of a fat tree's shortest paths.
}


def draw_order(part: Part, root: int, style: Style, rng: np.random.Generator) -> Indices:
    """Return the position of each switch in an order from `root`. Drained switches come last."""
    network = part.network
    offsets, neighbors, depths = network.offsets.tolist(), network.neighbors.tolist(), part.drain_depths.tolist()
    hops, luck = hop_counts(Faults.numbered(network), root).tolist(), rng.random(network.node_count).tolist()
    links, positions = [0] * network.node_count, [-1] * network.node_count
    candidates, placed = [(0, (0, 0), 0.0, root)], 0
    while candidates:
        node = heapq.heappop(candidates)[-1]
        if positions[node] >= 0:
            continue
        positions[node] = placed
        for neighbor in neighbors[offsets[node] : offsets[node + 1]]:
            if positions[neighbor] < 0:
                links[neighbor] += 1
                rank = style(links[neighbor], hops[neighbor], placed)
                heapq.heappush(candidates, (depths[neighbor], rank, luck[neighbor], neighbor))
        placed += 1
    return np.array(positions, np.int32)


def order_tolls(part: Part, positions: Indices) -> Floats:
    """Return infinity for each turn that the order or a drain forbids, and 0 for the rest."""
    downward = positions[part.network.neighbors] > positions[part.network.channel_nodes]
    return np.where(downward[part.turn_arrivals] & ~downward[part.turn_departures], np.inf, part.drain_tolls)
