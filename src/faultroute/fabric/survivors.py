"""A fabric as a sweep would find it after faults."""

from dataclasses import replace

import numpy as np

from faultroute.fabric.tables import addresses_of
from faultroute.graph.addresses import Cables, FabricAddresses
from faultroute.graph.faults import Faults
from faultroute.graph.hosts import Hosts
from faultroute.graph.network import Network
from faultroute.support.arrays import Integers


def surviving_fabric(faults: Faults) -> Network:
    """Return the live switches, their hosts and their live cables. All keep their addresses and physical ports."""
    network, fabric = faults.network, addresses_of(faults.network)
    nodes, channels = np.flatnonzero(faults.live_nodes), np.flatnonzero(faults.live_channels)
    hosts = np.flatnonzero(faults.live_nodes[network.hosts.nodes])
    addresses = FabricAddresses(
        switch_guids=fabric.switch_guids[nodes],
        switch_lids=fabric.switch_lids[nodes],
        switch_port_counts=fabric.switch_port_counts[nodes],
        channel_ports=fabric.channel_ports[channels],
        link_cables=_cables(fabric.link_cables, np.flatnonzero(faults.live_links)),
        host_guids=fabric.host_guids[hosts],
        host_adapter_guids=fabric.host_adapter_guids[hosts],
        host_lids=fabric.host_lids[hosts],
        host_lmcs=fabric.host_lmcs[hosts],
        host_switch_ports=fabric.host_switch_ports[hosts],
        host_adapter_ports=fabric.host_adapter_ports[hosts],
        host_cables=_cables(fabric.host_cables, hosts),
    )
    return replace(
        subnetwork(network, nodes, channels),
        name=network.name,
        labels=[network.labels[node] for node in nodes.tolist()],
        hosts=Hosts(
            np.searchsorted(nodes, network.hosts.nodes[hosts]).astype(np.int32),
            [network.hosts.labels[host] for host in hosts.tolist()],
            network.hosts.sending[hosts],
        ),
        fabric=addresses,
    )


def subnetwork(network: Network, nodes: Integers, channels: Integers) -> Network:
    """Return the bare wiring of some nodes and some links between them, renumbered in the same order."""
    return Network(
        np.append(np.searchsorted(network.channel_nodes[channels], nodes), len(channels)).astype(np.int32),
        np.searchsorted(nodes, network.neighbors[channels]).astype(np.int32),
        np.searchsorted(channels, network.reverse[channels]).astype(np.int32),
    )


def _cables(cables: Cables, kept: Integers) -> Cables:
    return Cables(cables.widths[kept], tuple(cables.speeds[cable] for cable in kept.tolist()), cables.rates[kept])
