"""What building tables returns."""

from dataclasses import dataclass, field

from faultroute.fabric.tables import ForwardingTables
from faultroute.studies.audit import Audit


@dataclass(frozen=True)
class Island:
    """Live switches that have paths to one another and to no other."""

    switches: tuple[str, ...]
    hosts: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class BuiltTables(Audit):
    """New tables, and their audit."""

    tables: ForwardingTables = field(repr=False, compare=False)
    lanes: int
    """The lanes allowed."""
    entries: int
    islands: tuple[Island, ...]
    """The parts of a split network, largest first; none if it holds together. Pairs across parts are lost."""
    changed_entries: int | None = None
    """In a repair, the entries that are new or name another port."""
    removed_entries: int | None = None
    """In a repair, the entries dropped from live switches because no path leads to their LID."""
    switchover_deadlock_free: bool | None = None
    """In a repair, whether old and new routes together have no cycle, however their entries mix while loading.

    None if no cycle was found but the dump lacks some of the old routes.
    """
    files: tuple[str, ...] = ()
    opensm_command: str | None = None
    interim_command: str | None = None
    """If the switch-over could deadlock but the old tables cannot, loading this first makes it safe."""
