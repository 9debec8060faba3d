"""Making a network of a surveyed fabric."""

import numpy as np

from faultroute.formats.codecs._survey import Address, End, Sighting, Survey
from faultroute.graph.addresses import Cables, FabricAddresses
from faultroute.graph.hosts import Hosts
from faultroute.graph.labels import told_apart
from faultroute.graph.network import Network
from faultroute.support.arrays import read_only
from faultroute.support.errors import InputError

AGGREGATION_NODE = "Aggregation Node"


def assemble(survey: Survey) -> Network:
    """Number switches by GUID, and channels and hosts by switch and port, so that discovery order plays no part."""
    cables, devices = survey.cables(), survey.devices
    switches = sorted((key for key in devices if devices[key].is_switch), key=lambda key: devices[key].guid)
    if not switches:
        raise InputError(f"{survey.source.name} describes no switch")
    nodes = {key: node for node, key in enumerate(switches)}
    channels, host_ports = _switch_ports(survey, cables, nodes)
    hosts = [cables[end].peer for end in host_ports]
    owners = [*(End(key, 0) for key in switches), *hosts]
    addresses = [survey.addresses.get(end, Address()) for end in owners]
    _doubt_shared_lids(survey, owners, addresses)
    survey.report_doubts()

    names = [devices[end.device].name for end in owners]
    keys = [f"{each.guid:#018x}" if each.guid else str(end.port) for end, each in zip(owners, addresses, strict=True)]
    labels = told_apart(names, keys)
    count = len(switches)
    numbers = {end: channel for channel, end in enumerate(channels)}
    reverse = [numbers[cables[end].peer] for end in channels]
    return Network(
        offsets=np.searchsorted([nodes[end.device] for end in channels], np.arange(count + 1)).astype(np.int32),
        neighbors=np.array([nodes[cables[end].peer.device] for end in channels], np.int32),
        reverse=np.array(reverse, np.int32),
        name=survey.source.name,
        labels=labels[:count],
        hosts=Hosts(
            np.array([nodes[end.device] for end in host_ports], np.int32),
            labels[count:],
            np.array([AGGREGATION_NODE not in name for name in names[count:]], np.bool_),
        ),
        fabric=FabricAddresses(
            switch_guids=read_only([devices[key].guid for key in switches], np.uint64),
            switch_lids=read_only([address.lid for address in addresses[:count]], np.int32),
            switch_port_counts=read_only(
                [devices[key].port_count or devices[key].highest_port for key in switches], np.int32
            ),
            channel_ports=read_only([end.port for end in channels], np.int32),
            link_cables=Cables.of([cables[end].grade for end, number in numbers.items() if number < reverse[number]]),
            host_guids=read_only([address.guid for address in addresses[count:]], np.uint64),
            host_adapter_guids=read_only([devices[end.device].guid for end in hosts], np.uint64),
            host_lids=read_only([address.lid for address in addresses[count:]], np.int32),
            host_lmcs=read_only([address.lmc for address in addresses[count:]], np.int32),
            host_switch_ports=read_only([end.port for end in host_ports], np.int32),
            host_adapter_ports=read_only([end.port for end in hosts], np.int32),
            host_cables=Cables.of([cables[end].grade for end in hosts]),
        ),
    )


def _switch_ports(survey: Survey, cables: dict[End, Sighting], nodes: dict[str, int]) -> tuple[list[End], list[End]]:
    """Return the ports that lead to other switches, and those that lead to hosts."""
    channels: list[End] = []
    host_ports: list[End] = []
    for end, (line, peer, _) in cables.items():
        if end.device in nodes and peer.device != end.device:
            (channels if peer.device in nodes else host_ports).append(end)
        elif end.device in nodes and end < peer:
            survey.doubt("loopback", line, "a cable between two ports of one switch is left out")
        elif peer.device not in nodes and end.device not in nodes and end < peer:
            survey.doubt("back to back", line, "a cable between two adapters is left out")
    cabled = {end.device for end in cables}
    for key, device in survey.devices.items():
        if key not in cabled:
            survey.doubt("no cables", device.line, f"{device.name or key!r} has no cables; is the file cut short?")
    for ports in (channels, host_ports):
        ports.sort(key=lambda end: (nodes[end.device], end.port))
    return channels, host_ports


def _doubt_shared_lids(survey: Survey, owners: list[End], addresses: list[Address]) -> None:
    holders: dict[int, End] = {}
    for end, address in zip(owners, addresses, strict=True):
        if address.lid and (holder := holders.setdefault(address.lid, end)) != end:
            device, other = survey.devices[end.device], survey.devices[holder.device]
            problem = f"{device.name!r} has LID {address.lid}, and so has {other.name!r} on line {other.line}"
            survey.doubt("shared LID", device.line, problem)
