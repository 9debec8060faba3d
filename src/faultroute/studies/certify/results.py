"""What `certify` returns."""

from dataclasses import dataclass, field

from faultroute.graph.faults import Faults
from faultroute.studies.route import Outcome


@dataclass(frozen=True, kw_only=True)
class Counterexample:
    """One message under one fault set."""

    size: int
    """The number of faults, as their model counts them."""
    links: list[tuple[str, str]]
    """The pairs of switches that lost every cable between them."""
    ports: list[tuple[str, int]]
    """The other failed cables, each as a switch and its port."""
    nodes: list[str]
    groups: list[str]
    """The names of the failed groups or regions, if those are what was counted."""
    source: str
    target: str
    outcome: Outcome
    """``"delivered"`` if the route was too long."""
    path: list[str]
    hops: int
    shortest: int | None
    command: str | None
    """The ``faultroute route`` command that replays it; None if the network or router exists only in Python."""
    faults: Faults = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    holds: bool | None
    """True is a proof. None says that a search found nothing."""
    fault_sets: int
    """How many were tried, the empty set and any counterexample included. A search counts repeats too."""
    counterexample: Counterexample | None = None
    max_hops: int | None = None
    """With a proof, the longest route under any of the fault sets."""
    worst_stretch: float | None = None
    """With a proof, the most that any one message's hops exceeded its shortest, as a ratio."""
    unit: str = field(repr=False)
