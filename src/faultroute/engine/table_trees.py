"""Where forwarding tables lead. All routes to one LID form a tree, so the work is per LID and not per pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from faultroute.engine.dependencies import NO_CHANNEL
from faultroute.fabric.tables import NO_ENTRY, TO_SELF, ForwardingTables, addresses_of, lid_owners, port_channels
from faultroute.graph.faults import Faults
from faultroute.graph.traffic import NO_SENDER
from faultroute.support.arrays import Floats, Indices, Mask
from faultroute.support.compiling import kernel

_CELLS_PER_BATCH = 2**18


class Stop(IntEnum):
    """Why a route goes no further."""

    ARRIVED = 0
    MISSING_ENTRY = 1
    UNCABLED_PORT = 2
    DEAD_PORT = 3
    WRONG_RECIPIENT = 4
    FORWARDING_LOOP = 5


@dataclass(frozen=True, eq=False)
class Trees:
    """Arrays with a row for each of some LIDs and a column for each node."""

    neighbors: Indices
    channels: Indices
    """The channel by which a route goes on, or `NO_CHANNEL`."""
    ends: Indices
    """The node at which the route from here stops, or the lowest node of the loop that it enters."""
    stops: NDArray[np.int8]
    """The `Stop` that the route from here comes to."""
    hops: Indices
    order: Indices
    """The nodes of each row, each before the one that it forwards to, and those on loops last."""

    @property
    def arrived(self) -> Mask:
        return self.stops < Stop.MISSING_ENTRY

    def loads(self, entering: NDArray[np.number]) -> Floats:
        """Return the load that the routes which arrive put on each channel."""
        loads = np.zeros(len(self.neighbors))
        _pour(self.neighbors, self.channels, self.order, (entering * self.arrived).astype(np.float64), loads)
        return loads

    def passing(self, senders: Indices) -> Indices:
        """Return, for each node, one of `senders` whose route passes it, or `NO_SENDER`."""
        passing = senders.astype(np.int32, order="C")
        _spread_senders(self.neighbors, self.channels, passing)
        return passing


class Forwarding:
    """What the entries of `tables` do, given `faults`."""

    def __init__(self, faults: Faults, tables: ForwardingTables) -> None:
        network = tables.network
        self._network, self._ports, self._live_nodes = network, tables.ports, faults.live_nodes
        self.owners = lid_owners(network)
        self._channels = port_channels(network, NO_CHANNEL)
        self._stops = np.full(self._channels.shape, Stop.UNCABLED_PORT, np.int8)
        # A route can end at an entry that leads on to a live switch only by going round for ever.
        self._stops[self._channels != NO_CHANNEL] = Stop.FORWARDING_LOOP
        self._stops[network.hosts.nodes, addresses_of(network).host_switch_ports] = Stop.WRONG_RECIPIENT
        self._stops[:, TO_SELF], self._stops[:, NO_ENTRY] = Stop.WRONG_RECIPIENT, Stop.MISSING_ENTRY
        dead = np.isin(self._channels, np.flatnonzero(~faults.live_channels))
        self._stops[dead], self._channels[dead] = Stop.DEAD_PORT, NO_CHANNEL

    def batches(self, count: int) -> Iterator[slice]:
        """Split `count` LIDs into runs whose trees are small enough to hold at once."""
        size = 1 + _CELLS_PER_BATCH // self._network.node_count
        return (slice(start, min(start + size, count)) for start in range(0, count, size))

    def channels(self, lids: Indices) -> Indices:
        """Return the live channel that each entry for `lids` names, or `NO_CHANNEL`."""
        return np.ascontiguousarray(self._channels[np.arange(self._network.node_count), self._ports[:, lids].T])

    def trees(self, lids: Indices) -> Trees:
        nodes, neighbors = np.arange(self._network.node_count), self._network.neighbors
        ports, channels = self._ports[:, lids].T, self.channels(lids)
        stops = self._stops[nodes, ports]
        stops[(self.owners.nodes[lids, None] == nodes) & (self.owners.last_ports[lids, None] == ports)] = Stop.ARRIVED
        stops[:, ~self._live_nodes] = Stop.DEAD_PORT
        ends, hops, order, feeders = np.zeros((4, *channels.shape), np.int32)
        _follow(neighbors, channels, ends, hops, order, feeders)
        return Trees(neighbors, channels, ends, np.take_along_axis(stops, ends, axis=1), hops, order)


@kernel
def _follow(
    neighbors: Indices, channels: Indices, ends: Indices, hops: Indices, order: Indices, feeders: Indices
) -> None:
    """Order each tree from its leaves down, and then hand `ends` and `hops` back up."""
    node_count = channels.shape[1]
    for tree in range(len(channels)):
        for node in range(node_count):
            if channels[tree, node] != NO_CHANNEL:
                feeders[tree, neighbors[channels[tree, node]]] += 1
        count = 0
        for leaf in range(node_count):
            node = leaf
            while feeders[tree, node] == 0:
                feeders[tree, node], order[tree, count] = -1, node
                count += 1
                if channels[tree, node] != NO_CHANNEL:
                    node = neighbors[channels[tree, node]]
                    feeders[tree, node] -= 1
        off_loops = count
        for lowest in range(node_count):
            node = lowest
            while feeders[tree, node] > 0:
                feeders[tree, node], order[tree, count], ends[tree, node] = -1, node, lowest
                count += 1
                node = neighbors[channels[tree, node]]
        for position in range(off_loops - 1, -1, -1):
            node = order[tree, position]
            ends[tree, node] = node
            if channels[tree, node] != NO_CHANNEL:
                onward = neighbors[channels[tree, node]]
                ends[tree, node], hops[tree, node] = ends[tree, onward], hops[tree, onward] + 1


@kernel
def _pour(neighbors: Indices, channels: Indices, order: Indices, amounts: Floats, loads: Floats) -> None:
    for tree in range(len(channels)):
        for position in range(channels.shape[1]):
            node = order[tree, position]
            if channels[tree, node] != NO_CHANNEL:
                loads[channels[tree, node]] += amounts[tree, node]
                amounts[tree, neighbors[channels[tree, node]]] += amounts[tree, node]


@kernel
def _spread_senders(neighbors: Indices, channels: Indices, senders: Indices) -> None:
    for tree in range(len(channels)):
        for start in range(channels.shape[1]):
            channel = channels[tree, start] if senders[tree, start] != NO_SENDER else NO_CHANNEL
            while channel != NO_CHANNEL and senders[tree, neighbors[channel]] == NO_SENDER:
                senders[tree, neighbors[channel]] = senders[tree, start]
                channel = channels[tree, neighbors[channel]]
