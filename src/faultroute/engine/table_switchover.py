"""Whether replacing one set of forwarding tables with another can deadlock on the way."""

import itertools

import numpy as np

from faultroute.engine.dependencies import NO_CHANNEL, Dependencies
from faultroute.engine.table_trees import Forwarding
from faultroute.fabric.tables import ForwardingTables
from faultroute.formats.table_dumps import load_tables
from faultroute.graph.faults import Faults
from faultroute.support.arrays import Indices, Mask


def has_cycle_together(
    faults: Faults, old_tables: ForwardingTables, new_tables: ForwardingTables, *, switches: bool = False
) -> bool:
    """Say whether old and new routes together have a cycle of channel dependencies.

    Switches change their entries one after another while packets are under way, so a route may take the old entry at
    one switch and the new one at the next, in its target's old lane or its new one. All such mixtures count: False
    holds for every order of loading, while True means only that some order might deadlock or loop.
    Routes run between the endpoints, and with `switches` from every switch to every LID.
    """
    new_tables = load_tables(faults.network, new_tables)
    network = new_tables.network
    versions = [load_tables(network, old_tables), new_tables]
    forwardings = [Forwarding(faults, tables) for tables in versions]
    owners = forwardings[-1].owners
    all_lids = owners.lids[np.isin(owners.hosts[owners.lids], network.endpoint_hosts) | switches]
    sending = np.isin(np.arange(network.node_count), network.endpoint_nodes) | switches
    dependencies = Dependencies(network)
    for batch in forwardings[-1].batches(len(all_lids)):
        lids = all_lids[batch]
        choices = [forwarding.channels(lids) for forwarding in forwardings]
        passed = _passed(network.neighbors, choices, np.tile(sending, (len(lids), 1)))
        for arriving, leaving in itertools.product(choices, repeat=2):
            rows, nodes = np.nonzero(passed & (arriving != NO_CHANNEL))
            held = arriving[rows, nodes]
            wanted = leaving[rows, network.neighbors[held]]
            turns = wanted != NO_CHANNEL
            targets = lids[rows[turns]]
            for tables in versions:
                dependencies.add_turns(held[turns], wanted[turns], tables.lanes[targets], nodes[turns], targets)
    return dependencies.has_cycle()


def _passed(neighbors: Indices, choices: list[Indices], sending: Mask) -> Mask:
    """Mark the nodes that traffic reaches when each node may forward it by any of `choices`."""
    passed, frontier = sending.copy(), sending
    while frontier.any():
        reached = np.zeros_like(passed)
        for channels in choices:
            rows, nodes = np.nonzero(frontier & (channels != NO_CHANNEL))
            reached[rows, neighbors[channels[rows, nodes]]] = True
        frontier = reached & ~passed
        passed |= frontier
    return passed
