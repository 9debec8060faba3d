"""What is amiss in the cabling itself, whatever the tables say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from faultroute.graph.addresses import Cables
from faultroute.graph.distances import components
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.studies.audit.results import Finding
from faultroute.studies.link_load import Hop
from faultroute.support.arrays import Indices, Mask

_SERVER_AND_DEVICE = re.compile(r"(\S+) (?:HCA-\d+|(?:mlx\d|hfi1)_\d+|qib\d+|ibp\w+)\s*")


def cabling_findings(faults: Faults) -> tuple[Finding, ...]:
    return (*_split_parts(faults), *_weak_cables(faults))


def _weak_cables(faults: Faults) -> Iterator[Finding]:
    network, fabric = faults.network, faults.network.fabric
    if fabric is None:
        return
    for link, kind, contrast in _behind_peers(fabric.link_cables, network.link_ends, faults.live_links):
        hop = Hop.of(network, network.link_channels[link])
        yield Finding(kind, hop.switch, hop.port, f"to {hop.to_switch} port {hop.to_port}: {contrast}")
    nodes = network.hosts.nodes
    in_use = network.hosts.sending & faults.live_nodes[nodes]
    for host, kind, contrast in _behind_peers(fabric.host_cables, nodes[:, None], in_use):
        port = int(fabric.host_switch_ports[host])
        yield Finding(kind, network.labels[nodes[host]], port, f"to {network.hosts.labels[host]}: {contrast}")


def _behind_peers(cables: Cables, switches: Indices, in_use: Mask) -> Iterator[tuple[int, str, str]]:
    """Yield each cable that carries less than is usual in the fabric, or than is usual at each of its `switches`."""
    known = np.flatnonzero(in_use & (cables.rates > 0)).tolist()
    by_switch = defaultdict(list)
    for cable in known:
        for node in switches[cable].tolist():
            by_switch[node].append(cable)
    usual_at = {node: _usual(cables, group) for node, group in by_switch.items()}
    usual, rate = _usual(cables, known) if known else 0, cables.rates.item
    for cable in known:
        peer = max(usual, min((usual_at[node] for node in switches[cable].tolist()), key=rate), key=rate)
        if rate(cable) < rate(peer):
            kind = "narrow cable" if cables.widths[cable] < cables.widths[peer] else "slow cable"
            own, theirs = (f"{cables.widths[each]}x{cables.speeds[each]}" for each in (cable, peer))
            yield cable, kind, f"{own} among {theirs}"


def _usual(cables: Cables, group: Sequence[int]) -> int:
    """Return a cable of `group` that has its commonest rate; of two equally common rates, the higher."""
    uses = Counter(cables.rates[group].tolist())
    return max(group, key=lambda cable: (uses[cables.rates[cable]], cables.rates[cable]))


def _split_parts(faults: Faults) -> Iterator[Finding]:
    """Yield each part with endpoints that no cable between switches joins to the part with most."""
    network, parts = faults.network, components(faults)
    endpoint_parts = parts[network.endpoint_nodes]
    endpoint_counts = np.bincount(endpoint_parts[endpoint_parts >= 0])
    if np.count_nonzero(endpoint_counts) < 2:
        return
    shared_hosts = _shared_hosts(network, parts)
    numbers, first_nodes, switch_counts = np.unique(parts, return_index=True, return_counts=True)
    for part, node, switch_count in zip(numbers.tolist(), first_nodes, switch_counts, strict=True):
        if part in range(len(endpoint_counts)) and endpoint_counts[part] and part != endpoint_counts.argmax():
            size = f"its part has {switch_count:,} of the switches and {endpoint_counts[part]:,} of the endpoints"
            if part in shared_hosts:
                through = f"{size}; hosts such as {network.hosts.labels[shared_hosts[part]]} do not forward"
                yield Finding("joined only through hosts", network.labels[node], None, through)
            else:
                yield Finding("separate part", network.labels[node], None, size)


def _shared_hosts(network: Network, parts: Indices) -> dict[int, int]:
    """Return, for each part that has one, a host whose adapter or server also has a port in another part."""
    owners: dict[int | str, dict[int, int]] = defaultdict(dict)
    for host, label in enumerate(network.hosts.labels):
        part, named = int(parts[network.hosts.nodes[host]]), _SERVER_AND_DEVICE.match(label)
        adapter = 0 if network.fabric is None else int(network.fabric.host_adapter_guids[host])
        for owner in (adapter, named and named[1]):
            if owner and part >= 0:
                owners[owner].setdefault(part, host)
    return {part: host for ports in reversed(owners.values()) if len(ports) > 1 for part, host in ports.items()}
