"""Going from running tables to repaired ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from faultroute.engine.table_switchover import has_cycle_together
from faultroute.fabric.tables import NO_ENTRY, ForwardingTables, lid_owners
from faultroute.formats.table_dumps import TABLES_FILE, FilePath, TablesLike, lanes_beside, load_tables
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.studies.tables.results import BuiltTables
from faultroute.support.errors import InputError, warn


def running_tables(network: Network, tables: TablesLike, lanes: FilePath | None, out: Path | None) -> ForwardingTables:
    """Load the tables to repair. An ``lfts.dump`` goes with the ``lanes.csv`` beside it."""
    if not isinstance(tables, ForwardingTables):
        path = Path(tables).expanduser()
        if out is not None and path.resolve() in (out.resolve(), (out / TABLES_FILE).resolve()):
            raise InputError(
                f"writing to {out} would replace the running tables, which a rollback needs; choose another"
            )
        lanes = lanes or lanes_beside(path)
    running = load_tables(network, tables, lanes)
    if running.omitted_lid is not None:
        warn(
            f"the dump tool left out LID {running.omitted_lid}, so its entries are made anew, and the "
            "switch-over cannot be shown safe; opensm-lfts.dump has them"
        )
    return running


def compare(faults: Faults, old: ForwardingTables, result: BuiltTables) -> BuiltTables:
    """Return `result` with the count of changes and the verdict on the switch-over."""
    lids = lid_owners(faults.network).lids
    before, after = (tables.ports[np.ix_(faults.live_nodes, lids)] for tables in (old, result.tables))
    differs = before != after
    has_cycle = has_cycle_together(faults, old, result.tables, switches=True)
    has_gaps = old.omitted_lid is not None or any(faults.live_nodes[node] for node in old.incomplete_nodes)
    return replace(
        result,
        changed_entries=int((differs & (after != NO_ENTRY) & (lids != old.omitted_lid)).sum()),
        removed_entries=int((differs & (after == NO_ENTRY)).sum()),
        switchover_deadlock_free=None if has_gaps and not has_cycle else not has_cycle,
    )


def interim_tables(faults: Faults, old: ForwardingTables, new: ForwardingTables) -> ForwardingTables | None:
    """Return the entries that both share, if going by way of those is safe.

    Each of the two steps then only removes or only adds entries, so no route mixes an old entry with a new one.
    """
    same = old.ports[:, : new.ports.shape[1]] == new.ports
    interim = replace(new, ports=np.where(same, new.ports, NO_ENTRY).astype(np.uint8))
    return None if has_cycle_together(faults, old, interim, switches=True) else interim
