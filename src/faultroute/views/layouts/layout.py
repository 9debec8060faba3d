"""A network's picture, as bare geometry. One unit is about the least distance between two nodes, and y points up."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.support.arrays import Floats, Indices, Integers, Mask

NODE_RADIUS = 0.33

Strokes = list[Floats]
"""The polylines that show one wire, from its lower node to its higher: one, or two stubs where it wraps around."""


class Condition(IntEnum):
    WHOLE = 0
    THINNED = 1
    """Some of its cables have failed."""
    CUT = 2
    IDLE = 3
    """A node at its end has failed, but none of its cables."""


@dataclass(frozen=True, eq=False)
class Wires:
    """A *wire* is all the cables between two nodes, drawn as one line."""

    network: Network
    ends: Indices
    """``ends[wire]`` is its two nodes, the lower first."""
    link_wires: Integers
    """The wire that each link is part of."""

    @classmethod
    def of(cls, network: Network) -> "Wires":
        ends, link_wires = np.unique(network.link_ends, axis=0, return_inverse=True)
        return cls(network, ends, link_wires.ravel())

    def __len__(self) -> int:
        return len(self.ends)

    def matrix(self, nodes: Mask | None = None) -> csr_array:
        """Return the symmetric adjacency matrix; with `nodes`, only of the wires between those."""
        ends = self.ends if nodes is None else self.ends[nodes[self.ends].all(axis=1)]
        upper = csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(self.network.node_count,) * 2)
        return upper + upper.T

    def cable_counts(self, links: Mask | None = None) -> Integers:
        """Count each wire's cables, or only those among `links`."""
        return np.bincount(self.link_wires if links is None else self.link_wires[links], minlength=len(self))

    def conditions(self, faults: Faults) -> Integers:
        """Return the `Condition` of each wire."""
        live, failed = self.cable_counts(faults.live_links) > 0, self.cable_counts(faults.dead_links) > 0
        return np.select([live & ~failed, live, failed], list(Condition)[:-1], Condition.IDLE)

    def peak_loads(self, channel_loads: Floats) -> Floats:
        """Return the load on the busier direction of each wire's busiest cable."""
        peaks = np.zeros(len(self))
        np.maximum.at(peaks, self.link_wires[self.network.channel_links], channel_loads)
        return peaks

    def load_range(self, peaks: Floats, faults: Faults) -> tuple[float, float]:
        """Return the ends of a color scale. It starts at the least load, so that small differences show."""
        live = peaks[self.cable_counts(faults.live_links) > 0]
        least, most = (float(live.min()), float(live.max())) if live.any() else (0.0, 1.0)
        return 0.0 if np.isclose(least, most) else least, most


@dataclass(frozen=True, eq=False)
class Layout:
    wires: Wires
    points: Floats
    """``points[node]`` is ``(x, y)``."""
    strokes: list[Strokes]
    """The strokes of each wire."""
    label_sides: Integers | None = None
    """In rows of nodes, 1 where a label belongs above its node and -1 where below."""

    @property
    def network(self) -> Network:
        return self.wires.network

    @cached_property
    def bounds(self) -> Floats:
        """The lower left and the upper right corner."""
        inked = np.vstack([self.points, *(stroke for strokes in self.strokes for stroke in strokes)])
        return np.array([inked.min(axis=0) - 0.5, inked.max(axis=0) + 0.5])

    @cached_property
    def departures(self) -> list[Floats]:
        """The directions, as unit vectors, in which wires leave each node."""
        moves: list[list[Floats]] = [[] for _ in self.points]
        for (lower, higher), strokes in zip(self.wires.ends, self.strokes, strict=True):
            moves[lower].append(strokes[0][1] - strokes[0][0])
            moves[higher].append(strokes[-1][-2] - strokes[-1][-1])
        vectors = (np.reshape(each, (-1, 2)) for each in moves)
        return [each / np.hypot(*each.T)[:, None] for each in vectors]

    @cached_property
    def host_counts(self) -> Integers:
        """The hosts that send, folded into each node."""
        hosts = self.network.hosts
        return np.bincount(hosts.nodes[hosts.sending], minlength=self.network.node_count)

    @cached_property
    def crowding(self) -> float:
        """The length of wire on a unit of area: about 1 for a plain grid. Crowded wires must be drawn fainter."""
        length = sum(np.hypot(*(stroke[-1] - stroke[0])) for strokes in self.strokes for stroke in strokes)
        return float(length / np.prod(self.bounds[1] - self.bounds[0]))
