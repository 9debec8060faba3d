"""Holding a router to the contract, and to what it declares."""

from faultroute.studies.check.checking import check
from faultroute.studies.check.results import Check, Inspection

__all__ = ["Check", "Inspection", "check"]
