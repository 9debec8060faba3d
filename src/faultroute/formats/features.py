"""What a network may have that a file format may be unable to hold."""

from enum import Enum

import numpy as np

from faultroute.graph.exchange import links_in_port_order
from faultroute.graph.geometry import Positions
from faultroute.graph.labels import HostLabels
from faultroute.graph.network import Network
from faultroute.graph.wiring import wire_links


class Feature(Enum):
    NAMES = "switch names"
    UNLINKED_SWITCHES = "switches without links"
    PARALLEL_LINKS = "parallel links (one of each is kept)"
    PORT_ORDER = "the order of ports (routers break ties by it)"
    HOSTS = "hosts"
    HOST_NAMES = "host names"
    SILENT_HOSTS = "which hosts send nothing"
    ADDRESSES = "GUIDs, LIDs, physical ports and cable speeds"
    POSITIONS = "coordinates"
    SHAPE = "the family's geometry (some routers steer by it)"


def features_of(network: Network) -> list[Feature]:
    rewired = wire_links(network.node_count, links_in_port_order(network))
    present = {
        Feature.NAMES: any(label != str(node) for node, label in enumerate(network.labels)),
        Feature.UNLINKED_SWITCHES: not network.degrees.all(),
        Feature.PARALLEL_LINKS: len(np.unique(network.link_ends, axis=0)) < network.link_count,
        Feature.PORT_ORDER: not np.array_equal(rewired.neighbors, network.neighbors),
        Feature.HOSTS: len(network.hosts) > 0,
        Feature.HOST_NAMES: len(network.hosts) > 0 and not isinstance(network.hosts.labels, HostLabels),
        Feature.SILENT_HOSTS: not network.hosts.sending.all(),
        Feature.ADDRESSES: network.fabric is not None,
        Feature.POSITIONS: isinstance(network.geometry, Positions),
        Feature.SHAPE: not isinstance(network.geometry, Positions | None),
    }
    return [feature for feature in Feature if present[feature]]
