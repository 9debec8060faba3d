"""Following all traffic through forwarding tables: what arrives, the load, the dependencies and the bad entries."""

from dataclasses import dataclass

import numpy as np

from faultroute.engine.dependencies import NO_CHANNEL, Dependencies
from faultroute.engine.table_trees import Forwarding, Stop, Trees
from faultroute.fabric.tables import ForwardingTables, addresses_of
from faultroute.graph.distances import components
from faultroute.graph.faults import Faults
from faultroute.graph.naming import NO_HOST, Place
from faultroute.graph.traffic import NO_SENDER, Traffic
from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.progress import Progress, silent


@dataclass
class BadEntries:
    """The entries of one switch that fail in the same way at the same port."""

    node: int
    port: int
    stop: Stop
    first_lid: int
    count: int = 0
    pairs: int = 0
    """The pairs that have a path, and are lost here."""


class TableRoutes:
    """Sums over the routes followed so far.

    A pair is delivered if the routes to all LIDs of its target arrive. Hops and loads are those of the first LID.
    """

    def __init__(self, faults: Faults, tables: ForwardingTables) -> None:
        self._tables, self._network = tables, tables.network
        self._forwarding, self._parts = Forwarding(faults, tables), components(faults)
        self._checked_lids = np.zeros(len(tables.lanes), np.bool_)
        self.delivered = self.looped = self.unchecked = self.total_hops = 0
        self.switch_routes = self.switch_routes_lost = 0
        self.routes, self.loads = np.zeros((2, len(self._network.neighbors)))
        self.delivered_from = np.zeros(self._network.node_count, np.int64)
        self.dependencies = Dependencies(self._network)
        self.bad_entries: dict[tuple[int, int, int], BadEntries] = {}

    def follow(self, traffic: Traffic, progress: Progress = silent) -> None:
        first_lids, lid_counts = _endpoint_lids(self._tables)
        omitted = first_lids == self._tables.omitted_lid
        unknown = np.flatnonzero(omitted).astype(np.int32)
        self.unchecked += int(
            traffic.inflow(unknown).pairs[self._joined_to(self._network.endpoint_nodes[unknown])].sum()
        )
        targets = np.flatnonzero((traffic.demand.stops > traffic.demand.starts) & ~omitted).astype(np.int32)
        for batch in self._forwarding.batches(len(targets)):
            self._follow_to(traffic, targets[batch], first_lids[targets[batch]], lid_counts[targets[batch]])
            progress(batch.stop, len(targets))

    def follow_switches(self) -> None:
        """Follow the route from every switch to every LID that it has a path to."""
        owners, nodes = self._forwarding.owners, np.arange(self._network.node_count, dtype=np.int32)
        all_lids = owners.lids[owners.lids != self._tables.omitted_lid]
        for batch in self._forwarding.batches(len(all_lids)):
            lids = all_lids[batch]
            trees, joined = self._forwarding.trees(lids), self._joined_to(owners.nodes[lids])
            self.switch_routes += int(joined.sum())
            self.switch_routes_lost += int((joined & ~trees.arrived).sum())
            self._note_bad_entries(trees, lids, joined, np.zeros(joined.shape, np.int64))
            self._add_dependencies(trees, lids, np.where(joined, len(self._network.endpoint_nodes) + nodes, NO_SENDER))

    def sender(self, number: int) -> Place:
        """Return the place that a dependency's source stands for. Switches are numbered after the endpoints."""
        nodes, hosts = self._network.endpoint_nodes, self._network.endpoint_hosts
        return Place(int(nodes[number]), int(hosts[number])) if number < len(nodes) else Place(number - len(nodes))

    def owner(self, lid: int) -> Place:
        """Return the place that has a LID, which is what a dependency's target is."""
        return Place(int(self._forwarding.owners.nodes[lid]), int(self._forwarding.owners.hosts[lid]))

    def _follow_to(self, traffic: Traffic, targets: Indices, first_lids: Indices, lid_counts: Indices) -> None:
        inflow, joined = traffic.inflow(targets), self._joined_to(self._network.endpoint_nodes[targets])
        first_trees, delivered = self._forwarding.trees(first_lids), joined.copy()
        for alias in range(lid_counts.max()):
            rows = alias < lid_counts
            lids = first_lids[rows] + alias
            trees = self._forwarding.trees(lids) if alias else first_trees
            lost_pairs = inflow.pairs[rows] * (delivered[rows] & ~trees.arrived)
            delivered[rows] &= trees.arrived
            self.looped += int(lost_pairs[trees.stops == Stop.FORWARDING_LOOP].sum())
            self._note_bad_entries(trees, lids, joined[rows], lost_pairs)
            self._add_dependencies(trees, lids, inflow.senders[rows])
        pairs = inflow.pairs * delivered
        self.delivered += int(pairs.sum())
        self.delivered_from += pairs.sum(axis=0)
        self.total_hops += int((pairs * first_trees.hops).sum())
        routes = first_trees.loads(pairs)
        self.routes += routes
        self.loads += first_trees.loads(inflow.amounts * delivered) if traffic.is_weighted else routes

    def _joined_to(self, target_nodes: Indices) -> Mask:
        joined: Mask = (self._parts[target_nodes, None] == self._parts) & (self._parts >= 0)
        return joined

    def _add_dependencies(self, trees: Trees, lids: Indices, senders: Indices) -> None:
        passing = trees.passing(senders)
        channels = np.where(passing != NO_SENDER, trees.channels, NO_CHANNEL)
        self.dependencies.add_trees(channels, self._tables.lanes[lids], passing, lids)

    def _note_bad_entries(self, trees: Trees, lids: Indices, joined: Mask, lost_pairs: Integers) -> None:
        rows, nodes = np.nonzero(joined & ~trees.arrived)
        lost_at = np.zeros_like(lost_pairs)
        np.add.at(lost_at, (rows, trees.ends[rows, nodes]), lost_pairs[rows, nodes])
        at_fault = trees.ends[rows, nodes] == nodes
        rows, nodes = rows[at_fault], nodes[at_fault]
        keys = np.column_stack([nodes, self._tables.ports[nodes, lids[rows]], trees.stops[rows, nodes]])
        _, firsts, groups = np.unique(keys @ [2**16, 2**8, 1], return_index=True, return_inverse=True)
        counts, pairs = np.bincount(groups, ~self._checked_lids[lids[rows]]), np.bincount(groups, lost_at[rows, nodes])
        for group, first in enumerate(firsts):
            node, port, stop = keys[first].tolist()
            entries = self.bad_entries.setdefault(
                (node, port, stop), BadEntries(node, port, Stop(stop), int(lids[rows[first]]))
            )
            entries.count += int(counts[group])
            entries.pairs += int(pairs[group])
        self._checked_lids[lids] = True


def _endpoint_lids(tables: ForwardingTables) -> tuple[Indices, Indices]:
    """Return the first LID of each endpoint, and how many it has."""
    fabric, hosts = addresses_of(tables.network), tables.network.endpoint_hosts
    if NO_HOST in hosts:
        return fabric.switch_lids, np.ones_like(fabric.switch_lids)
    return fabric.host_lids[hosts], np.where(fabric.host_lids[hosts] > 0, 1 << fabric.host_lmcs[hosts], 1)
