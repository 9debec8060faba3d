"""Checking a fabric and its forwarding tables, also after faults."""

from faultroute.studies.audit.auditing import audit
from faultroute.studies.audit.results import Audit

__all__ = ["Audit", "audit"]
