"""From a fabric's LIDs and traffic to the balancer's destinations, and from its routes to forwarding tables."""

import numpy as np

from faultroute.fabric.balancing.building import Settings, build_routes, check_route_count
from faultroute.fabric.balancing.problem import NO_EXIT, Destinations, Routes
from faultroute.fabric.balancing.repairing import repair_routes
from faultroute.fabric.tables import NO_ENTRY, ForwardingTables, addresses_of, lid_owners, port_channels
from faultroute.graph.faults import Faults
from faultroute.graph.naming import NO_HOST
from faultroute.graph.traffic import Traffic
from faultroute.support.arrays import Indices
from faultroute.support.progress import Progress


def new_tables(
    faults: Faults, traffic: Traffic, settings: Settings, drained: Faults, progress: Progress
) -> ForwardingTables:
    """Return balanced tables for a network with addresses. A host's LIDs share a lane, as a QoS policy demands."""
    owners = lid_owners(faults.network)
    lids, hosts = owners.lids, owners.hosts[owners.lids]
    first_lids = np.where(hosts == NO_HOST, lids, addresses_of(faults.network).host_lids[hosts])
    leaders = np.searchsorted(lids, first_lids).astype(np.int32)
    routes = build_routes(faults, _destinations(traffic), settings, leaders=leaders, drained=drained, progress=progress)
    return _tables(faults, routes)


def repaired_tables(
    faults: Faults, traffic: Traffic, old: ForwardingTables, drained: Faults, progress: Progress
) -> ForwardingTables:
    """Return sound tables that differ from `old` in few entries."""
    network, destinations = faults.network, _destinations(traffic)
    lids = lid_owners(network).lids
    exits: Indices = port_channels(network, NO_EXIT)[np.arange(network.node_count), old.ports[:, lids].T]
    running = Routes(exits, old.lanes[lids].astype(np.int32))
    return _tables(faults, repair_routes(faults, destinations, running, drained=drained, progress=progress))


def _destinations(traffic: Traffic) -> Destinations:
    """Return one destination for each LID in use. A host's traffic goes to its first LID."""
    network = traffic.network
    owners, endpoint_count = lid_owners(network), traffic.endpoint_count
    check_route_count(network.name, len(owners.lids), network.node_count)
    if traffic.listed is None:
        volumes = np.bincount(network.endpoint_nodes, minlength=network.node_count)[np.newaxis].astype(np.float64)
    else:
        volumes = traffic.inflow(np.arange(endpoint_count, dtype=np.int32)).amounts
    rows = np.full(len(owners.nodes), len(volumes), np.int32)
    rows[addresses_of(network).host_lids[network.endpoint_hosts]] = np.arange(endpoint_count) % len(volumes)
    silence = np.zeros(network.node_count)
    return Destinations(owners.nodes[owners.lids], rows[owners.lids], np.vstack([volumes, silence]))


def _tables(faults: Faults, routes: Routes) -> ForwardingTables:
    network = faults.network
    owners = lid_owners(network)
    lids = owners.lids
    ports = np.full((network.node_count, len(owners.nodes)), NO_ENTRY, np.uint8)
    ports[:, lids] = np.append(addresses_of(network).channel_ports, NO_ENTRY).astype(np.uint8)[routes.exits.T]
    ports[owners.nodes[lids], lids] = owners.last_ports[lids]
    ports[faults.dead_nodes] = NO_ENTRY
    lanes = np.zeros(len(owners.nodes), np.uint8)
    lanes[lids] = routes.lanes
    return ForwardingTables(network, ports, lanes)
