"""The channel dependency graph: which channel a packet may hold while it waits for which other.

Routes can deadlock only if this graph has a cycle [1]_. Each lane of a channel is a vertex of its own.

References
----------
.. [1] W. J. Dally and C. L. Seitz, "Deadlock-free message routing in multiprocessor interconnection networks", 1987.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from faultroute.engine import cycles
from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Integers
from faultroute.support.compiling import kernel

NO_CHANNEL = -1
_HELD, _WANTED, _SOURCE, _TARGET = range(4)
_EMPTY = -1
_MIXER = 0x2545F4914F6CDD1D


class Wait(NamedTuple):
    """One step of a cycle: the route from `source` to `target` holds `channel` and asks for the next step's."""

    channel: int
    lane: int
    source: int
    target: int


class Dependencies:
    """Collects the dependencies of routes. Each is kept once, with the ends of the first route that made it.

    Routes' `sources` and `targets` are whatever numbers the caller wants back. One instance serves one thread.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._count = 0
        self._arcs = np.empty((4, 256), np.int64)
        self._slots = np.full(512, _EMPTY, np.int32)

    def reset(self) -> None:
        self._count = 0
        self._slots.fill(_EMPTY)

    def add_walks(
        self,
        channels: ArrayLike,
        lanes: ArrayLike,
        starts: ArrayLike,
        sources: ArrayLike | None = None,
        targets: ArrayLike | None = None,
    ) -> None:
        """Add walks: hops ``starts[walk]`` to ``starts[walk + 1]`` of `channels` and `lanes` are one of them.

        Without `sources` and `targets`, a walk's number stands for both.
        """
        bounds = np.array(starts, np.int64)
        walks = np.arange(len(bounds) - 1)
        ends = np.array([walks if each is None else each for each in (sources, targets)], np.int64)
        hops = slice(bounds[-1])
        vertices = np.asarray(lanes)[hops] * np.int64(len(self._network.neighbors)) + np.asarray(channels)[hops]
        if ends.shape != (2, len(walks)) or len(vertices) != bounds[-1] or vertices.min(initial=0) < 0:
            raise ValueError("each walk needs a source and a target, and each hop a channel and a lane of 0 or more")
        walk = 0
        while walk < len(walks):
            walk, self._count = _insert(vertices, bounds, ends, walk, self._arcs, self._count, self._slots)
            if walk < len(walks):
                self._grow()

    def add_trees(self, channels: Indices, lanes: ArrayLike, sources: Indices, targets: ArrayLike) -> None:
        """Add destination trees, each with one lane and one target.

        Traffic from ``sources[tree, node]`` leaves `node` by ``channels[tree, node]``, which is `NO_CHANNEL` where
        no traffic passes or it goes no further.
        """
        trees, nodes = np.nonzero(channels != NO_CHANNEL)
        held = channels[trees, nodes]
        wanted = channels[trees, self._network.neighbors[held]]
        going_on = wanted != NO_CHANNEL
        trees, nodes = trees[going_on], nodes[going_on]
        self.add_turns(
            held[going_on],
            wanted[going_on],
            np.asarray(lanes)[trees],
            sources[trees, nodes],
            np.asarray(targets)[trees],
        )

    def add_turns(
        self, held: Indices, wanted: Indices, lanes: ArrayLike, sources: ArrayLike, targets: ArrayLike
    ) -> None:
        """Add single dependencies, each within one lane."""
        starts = np.arange(0, 2 * len(held) + 1, 2)
        self.add_walks(np.column_stack([held, wanted]).ravel(), np.repeat(lanes, 2), starts, sources, targets)

    def has_cycle(self) -> bool:
        return cycles.has_cycle(self._arcs[_HELD, : self._count], self._arcs[_WANTED, : self._count])

    def shortest_cycle(self) -> tuple[Wait, ...]:
        """Return one shortest cycle, or nothing if the routes cannot deadlock."""
        cycle = cycles.shortest_cycle(self._arcs[_HELD, : self._count], self._arcs[_WANTED, : self._count])
        channel_count = len(self._network.neighbors)
        return tuple(
            Wait(held % channel_count, held // channel_count, source, target)
            for held, _, source, target in self._arcs[:, cycle].T.tolist()
        )

    def _grow(self) -> None:
        known = self._arcs[:, : self._count]
        self._arcs = np.empty((4, 2 * len(self._slots)), np.int64)
        self._slots = np.empty(4 * len(self._slots), np.int32)
        self.reset()
        starts, ends = np.arange(0, 2 * known.shape[1] + 1, 2), known[_SOURCE:].copy()
        _, self._count = _insert(known[:_SOURCE].T.ravel(), starts, ends, 0, self._arcs, 0, self._slots)


@kernel
def _insert(
    vertices: Integers, starts: Integers, ends: Integers, first_walk: int, arcs: Integers, count: int, slots: Indices
) -> tuple[int, int]:
    """Append new arcs, which `slots` indexes by hash, while there is room. Return the next walk and the arc count."""
    mask = len(slots) - 1
    for walk in range(first_walk, len(starts) - 1):
        for hop in range(starts[walk] + 1, starts[walk + 1]):
            held, wanted = vertices[hop - 1], vertices[hop]
            slot = (((held << 24) ^ wanted) * _MIXER >> 32) & mask
            while slots[slot] != _EMPTY and (arcs[_HELD, slots[slot]] != held or arcs[_WANTED, slots[slot]] != wanted):
                slot = (slot + 1) & mask
            if slots[slot] == _EMPTY:
                if count == arcs.shape[1]:
                    return walk, count
                arcs[_HELD, count], arcs[_WANTED, count] = held, wanted
                arcs[_SOURCE, count], arcs[_TARGET, count] = ends[0, walk], ends[1, walk]
                slots[slot] = count
                count += 1
    return len(starts) - 1, count
