"""The deadlock verdict, as `evaluate` and `audit` report it."""

from collections.abc import Callable
from dataclasses import dataclass

from faultroute.engine.dependencies import Dependencies
from faultroute.graph.naming import Place, label_of
from faultroute.graph.network import Network
from faultroute.studies.link_load import Hop


@dataclass(frozen=True, kw_only=True)
class CycleStep(Hop):
    """The route from `source` to `target` holds this cable, in `lane`, while it waits for the next step's."""

    lane: int
    source: str
    target: str


@dataclass(frozen=True, kw_only=True)
class Deadlock:
    deadlock_free: bool | None
    """None where there are no routes to judge."""
    cycle: tuple[CycleStep, ...] | None
    """One shortest cycle of channel dependencies, if there is any."""


NO_VERDICT = Deadlock(deadlock_free=None, cycle=None)


def deadlock(
    network: Network, dependencies: Dependencies, source_of: Callable[[int], Place], target_of: Callable[[int], Place]
) -> Deadlock:
    """Judge `dependencies`. The two functions say which places the numbers of routes' ends stand for."""
    cycle = tuple(
        CycleStep(
            **vars(Hop.of(network, wait.channel)),
            lane=wait.lane,
            source=label_of(network, source_of(wait.source)),
            target=label_of(network, target_of(wait.target)),
        )
        for wait in dependencies.shortest_cycle()
    )
    return Deadlock(deadlock_free=not cycle, cycle=cycle or None)
