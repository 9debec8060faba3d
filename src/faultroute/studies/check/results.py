"""What `check` returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Inspection:
    claim: str
    """``contract``, ``repeatable``, ``interpreted``, or the field of the declaration that was put to the test."""
    holds: bool | None
    """None if it could not be tested."""
    detail: str
    """What was tried, or what went wrong."""
    commands: list[str] = field(default_factory=list)
    """``faultroute route`` commands that show what went wrong; none if the network or router exists only in Python."""


@dataclass(frozen=True)
class Check:
    holds: bool
    problems: list[Inspection]
    inspections: list[Inspection]
    """Every claim in turn, the problems included."""
