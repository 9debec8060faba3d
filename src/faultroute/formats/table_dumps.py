"""Forwarding tables as ibroute, dump_fts and OpenSM print them, and as OpenSM's file engine reads them."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from faultroute.fabric.addressing import with_addresses
from faultroute.fabric.tables import NO_ENTRY, ForwardingTables, addresses_of, lid_owners
from faultroute.formats.lanes import read_lanes
from faultroute.formats.loading import NetworkLike, load_network
from faultroute.formats.table_matching import TableMatcher
from faultroute.formats.table_text import read_blocks
from faultroute.graph.network import Network
from faultroute.support.errors import InputError, warn
from faultroute.support.recipes import files_under

FilePath = str | PathLike[str]
TablesLike = ForwardingTables | FilePath

TABLES_FILE = "lfts.dump"
LANES_FILE = "lanes.csv"


def read_tables(network: NetworkLike, path: FilePath, *, lanes: FilePath | None = None) -> ForwardingTables:
    """Read the tables of a fabric from a file, or from all the files in a folder.

    `lanes` is a ``lid,lane`` CSV file; a folder's own ``lanes.csv`` is the default. Without one, all is on lane 0.
    A network without GUIDs gets the addresses that it would get when tables are built for it.
    """
    network, path = load_network(network), Path(path).expanduser()
    has_guids = network.fabric is not None and network.fabric.switch_guids.any()
    matcher = TableMatcher(network if has_guids else with_addresses(network))
    for file in files_under(path):
        if file == path or not (file.name.startswith(".") or file.name == LANES_FILE):
            for block in read_blocks(file):
                matcher.add(block)
    if lanes is None and (path / LANES_FILE).is_file():
        lanes = path / LANES_FILE
    tables = matcher.finish(path)
    if lanes is None and (beside := lanes_beside(path)) and read_lanes(tables.network, beside).any():
        warn(f"{path} is read as if on one lane; for the lanes in {beside}, name the folder instead")
    return _with_lanes(tables, lanes)


def lanes_beside(path: Path) -> Path | None:
    """Return the file of lanes that was written together with a file of tables."""
    return path.with_name(LANES_FILE) if path.name == TABLES_FILE and path.with_name(LANES_FILE).is_file() else None


def load_tables(network: Network, tables: TablesLike, lanes: FilePath | None = None) -> ForwardingTables:
    """Return tables, read if need be, that belong to `network` and so share its choice of sending hosts."""
    if not isinstance(tables, ForwardingTables):
        return read_tables(network, tables, lanes=lanes)
    own, fabric = tables.network, addresses_of(tables.network)
    hosts = network.hosts or own.hosts
    same = [(own.offsets, network.offsets), (own.reverse, network.reverse), (own.hosts.nodes, hosts.nodes)]
    if network.fabric is not None and network.fabric.channel_ports.all():
        same.append((fabric.channel_ports, network.fabric.channel_ports))
    if not all(np.array_equal(*arrays) for arrays in same):
        raise InputError(f"these tables belong to {own.name}, not to {network.name}")
    addressed = network if network.fabric is fabric else replace(network, hosts=hosts, fabric=fabric)
    return _with_lanes(replace(tables, network=addressed), lanes)


def format_tables(tables: ForwardingTables) -> str:
    """Return input for ``opensm -R file -U``. Each entry names its port's GUID, and so survives a change of LIDs."""
    network, fabric, owners = tables.network, addresses_of(tables.network), lid_owners(tables.network)
    lids = owners.lids
    befores = np.array([f"0x{lid:04x} " for lid in lids.tolist()], object)
    ports = np.array([f"{port:03}" for port in range(NO_ENTRY)], object)
    afters = np.array(
        [f" # portguid 0x{guid:016x}\n" if guid else "\n" for guid in owners.guids[lids].tolist()], object
    )
    parts = []
    for node, entries in enumerate(tables.ports[:, lids]):
        name = "".join(letter if letter.isprintable() else " " for letter in network.labels[node])
        present = entries != NO_ENTRY
        parts += [
            f"Unicast lids [0-{lids[-1]}] of switch Lid {fabric.switch_lids[node]} "
            f"guid 0x{fabric.switch_guids[node]:016x} ('{name}'):\n",
            "".join(np.column_stack([befores[present], ports[entries[present]], afters[present]]).ravel().tolist()),
            f"{present.sum()} valid lids dumped\n",
        ]
    return "".join(parts)


def _with_lanes(tables: ForwardingTables, path: FilePath | None) -> ForwardingTables:
    if path is None:
        return tables
    if str(path).isdecimal() and not Path(path).exists():
        raise InputError(f"the lanes of existing tables are a CSV file of lid,lane rows, not a number such as {path}")
    lanes = read_lanes(tables.network, Path(path))
    return replace(tables, lanes=np.pad(lanes, (0, len(tables.lanes) - len(lanes))))
