"""One point of a sweep, as users get it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from faultroute.engine.counts import RATIOS, Figures, figures_of
from faultroute.studies.sweep.experiment import Experiment
from faultroute.studies.sweep.intervals import Interval, interval, wilson
from faultroute.studies.sweep.sums import Sums
from faultroute.support.errors import unknown_name

FIGURES = (*RATIOS, "max_hops", "deadlock")


@dataclass(frozen=True, kw_only=True)
class _Setting:
    network: str
    router: str
    faults: str
    rate: float
    fault_count: int
    fault_sets: int


@dataclass(frozen=True, kw_only=True)
class SweepPoint(Figures, _Setting):
    """One router on one network at one fault rate."""

    delivery_low: float | None
    delivery_high: float | None
    deadlock: float | None
    """If it was asked for, the share of fault sets under which the routes of all pairs can deadlock."""
    state_bits: int | None
    header_bits: int | None
    rounds: int | None
    nodes: int
    seed: int
    if TYPE_CHECKING:  # Not fields, which pandas would make columns of.
        _experiment: Experiment = field(init=False)
        _sums: Sums = field(init=False)

    def interval(self, figure: str = "delivery") -> Interval | None:
        """Return the 95% interval of a figure such as ``"stretch"``, or None if it has none."""
        if figure not in FIGURES:
            raise unknown_name("figure", figure, FIGURES)
        if figure == "deadlock" and self.deadlock is not None:
            return wilson(self.deadlock, self.fault_sets)
        return interval(self._sums, figure) if figure in RATIOS else None


def make_point(experiment: Experiment, sums: Sums) -> SweepPoint:
    low, high = interval(sums, "delivery") or (None, None)
    point = SweepPoint(
        **{name: value for name, value in vars(experiment).items() if name in SweepPoint.__dataclass_fields__},
        **figures_of(sums.counts),
        fault_sets=sums.fault_sets,
        delivery_low=low,
        delivery_high=high,
        deadlock=sums.deadlock_sets / sums.fault_sets if experiment.deadlock_checked else None,
    )
    vars(point).update(_experiment=experiment, _sums=sums)
    return point
