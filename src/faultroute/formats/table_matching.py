"""Matching the blocks of a dump to the switches and LIDs of a fabric, and noticing where they disagree."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from faultroute.fabric.tables import NO_ENTRY, NO_OWNER, ForwardingTables, addresses_of, lid_owners
from faultroute.formats.table_text import Block
from faultroute.graph.network import Network
from faultroute.support.arrays import Integers, Mask
from faultroute.support.errors import InputError, warn
from faultroute.support.limits import check_table

_LIDS_PER_REPLY = 64
"""A switch gives its table in pieces of this size. The dump tools never ask for a last piece that holds one LID."""


class TableMatcher:
    def __init__(self, network: Network) -> None:
        self._network, self._fabric, self._owners = network, addresses_of(network), lid_owners(network)
        check_table(f"the tables of {network.name}", network.node_count * len(self._owners.nodes))
        self._ports = np.full((network.node_count, len(self._owners.nodes)), NO_ENTRY, np.uint8)
        self._guids, self._base_lids, self._alias_counts = np.unique(
            self._owners.guids, return_index=True, return_counts=True
        )
        self._lids = self._owners.lids
        self._headings: dict[int, str] = {}
        self._whole_nodes: set[int] = set()
        self._omitted_lids: set[int] = set()
        self._warnings: dict[str, list[str]] = defaultdict(list)

    def add(self, block: Block) -> None:
        node = self._switch(block)
        if node is None:
            if (block.ports != NO_ENTRY).any():  # Tables built around a dead switch leave its own empty.
                self._note("stranger", f"{block.at()}: {self._network.name} has no switch 0x{block.switch_guid:016x}")
            return
        table = f"the table of {self._network.labels[node]!r}"
        is_first = _first_entries(block)
        if damage := self._damage(block, table, is_first):
            self._note(*damage)
        else:
            self._whole_nodes.add(node)
        entries = np.flatnonzero(is_first & (block.ports != NO_ENTRY))
        lids = self._current_lids(block, entries)
        used = np.isin(lids, self._lids)
        row = np.full(self._ports.shape[1], NO_ENTRY, np.uint8)
        row[lids[used]] = block.ports[entries[used]]
        if node in self._headings and not np.array_equal(row, self._ports[node]):
            raise InputError(f"{block.at()}: {table} differs from the one at {self._headings[node]}; keep only one")
        self._ports[node], self._headings[node] = row, block.at()
        self._omitted_lids.add(block.top_lid if _omits_top_lid(block) else 0)

    def finish(self, path: Path) -> ForwardingTables:
        network = self._network
        if not self._headings:
            if strangers := self._warnings["stranger"]:
                raise InputError(
                    f"{strangers[0]}, nor any other of these; are they the tables of another fabric, "
                    "or does its file lack GUIDs?"
                )
            raise InputError(f"{path} holds no forwarding tables: no line reads 'Unicast lids ... guid 0x...'")
        for node in range(network.node_count):
            if node not in self._headings:
                self._note("absent", f"{path} has no table for the switch {network.labels[node]!r}")
        for first, *others in self._warnings.values():
            warn(first + (f" ({len(others):,} more like this)" if others else ""))
        lanes, incomplete = np.zeros(self._ports.shape[1], np.uint8), set(range(network.node_count)) - self._whole_nodes
        return ForwardingTables(network, self._ports, lanes, self._omitted_lid(path), frozenset(incomplete))

    def _switch(self, block: Block) -> int | None:
        guids, lids = self._fabric.switch_guids, self._fabric.switch_lids
        found = (guids == block.switch_guid) & (guids > 0)
        if not found.any():
            found = (guids == 0) & (lids == block.switch_lid) & (lids > 0)
        return int(found.argmax()) if found.any() else None

    def _damage(self, block: Block, table: str, is_first: Mask) -> tuple[str, str] | None:
        """Return the kind of any sign that the block is damaged, and a warning."""
        if not is_first.all():
            repeat = is_first.argmin()
            return "repeat", (
                f"{block.at(repeat)}: {table} is damaged: it gives LID {block.lids[repeat]:#06x} again; "
                f"repeated entries ({np.count_nonzero(~is_first):,}) are ignored"
            )
        count = np.count_nonzero(block.ports != NO_ENTRY)
        if block.valid_count not in (None, count):
            return "count", f"{block.at()}: {table} has {count:,} entries, but its last line says {block.valid_count:,}"
        last_due = block.top_lid - _omits_top_lid(block)
        if not block.has_footer and ((self._lids > block.lids.max(initial=0)) & (self._lids <= last_due)).any():
            place = block.at(-1 if len(block.lids) else None)
            return "cut", f"{place}: {table} is cut short; its heading promises LIDs up to {block.top_lid:#06x}"
        return None

    def _current_lids(self, block: Block, entries: Integers) -> Integers:
        """Give each entry to the LID that its port GUID has now, as OpenSM's file engine does."""
        written, guids = block.lids[entries], block.guids[entries]
        found = np.searchsorted(self._guids, guids).clip(max=len(self._guids) - 1)
        known = (guids > 0) & (self._guids[found] == guids)
        bases, counts = self._base_lids[found], self._alias_counts[found]
        moved = known & ((written < bases) | (written >= bases + counts))
        lids = np.where(moved, bases + written % counts, written)
        if moved.any():
            first = moved.argmax()
            self._note(
                "moved",
                f"{block.at(entries[first])}: port 0x{guids[first]:016x} has LID {written[first]} here and "
                f"{lids[first]} in the fabric; entries follow the GUID",
            )
        nameless = self._lids[self._owners.guids[self._lids] == 0]
        if (unknown := (guids > 0) & ~known & ~np.isin(written, nameless)).any():
            first = unknown.argmax()
            self._note(
                "unknown",
                f"{block.at(entries[first])}: {self._network.name} has no port 0x{guids[first]:016x}; "
                "is it down, or is the fabric's file incomplete?",
            )
            lids[unknown & np.isin(written, lids[known])] = 0
        return lids

    def _omitted_lid(self, path: Path) -> int | None:
        top = max(self._omitted_lids)
        if top >= len(self._owners.nodes) or self._owners.nodes[top] == NO_OWNER:
            return None
        if (self._ports[:, top] != NO_ENTRY).any():
            return None
        warn(
            f"{path} lacks LID {top}, as ibroute and dump_fts omit a highest LID that is a multiple of 64, "
            "so routes to it are unknown; opensm-lfts.dump has them"
        )
        return top

    def _note(self, kind: str, message: str) -> None:
        self._warnings[kind].append(message)


def _first_entries(block: Block) -> Mask:
    """Mark the first entry for each LID."""
    is_first = np.zeros(len(block.lids), np.bool_)
    is_first[np.unique(block.lids, return_index=True)[1]] = True
    return is_first


def _omits_top_lid(block: Block) -> bool:
    return block.from_dump_tool and block.top_lid % _LIDS_PER_REPLY == 0 and block.top_lid not in block.lids
