"""Building forwarding tables, checking them, and writing what OpenSM needs to load them."""

from faultroute.studies.tables.building import build_tables
from faultroute.studies.tables.results import BuiltTables

__all__ = ["BuiltTables", "build_tables"]
