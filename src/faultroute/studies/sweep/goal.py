"""When a point has been sampled enough."""

import math
from dataclasses import dataclass

from faultroute.studies.sweep.intervals import interval
from faultroute.studies.sweep.sums import Sums
from faultroute.support.errors import InputError

DEFAULT_TRIALS = 10_000
LEAST_SETS = 32
LEAST_SETS_FOR_PRECISION = 100
DRAWS_PER_TRIAL = 1000


@dataclass(frozen=True)
class Goal:
    """At least `trials` reachable messages, and an interval of delivery whose half-width is at most `precision`."""

    trials: int | None
    precision: float | None

    def __post_init__(self) -> None:
        if self.trials is not None and not 1 <= self.trials <= 10**15:
            raise InputError(f"trials must be from 1 to 10^15, got {self.trials}")
        if self.precision is not None and not 1e-7 <= self.precision < 1:
            raise InputError(f"precision must be at least 0.0000001 and less than 1, got {self.precision}")

    def is_met(self, sums: Sums) -> bool:
        return self._growth(sums) <= 1

    def is_over(self, sums: Sums) -> bool:
        """Say whether the goal is met, or so few pairs are reachable that it is given up."""
        return self.is_met(sums) or self._growth_to_give_up(sums) <= 1

    def batches_expected(self, sums: Sums, sets_per_batch: int, pairs_per_set: int) -> int:
        """Estimate how many batches the point takes in all. Only scheduling depends on this, never a result."""
        if not sums.batches:
            return math.ceil(max(self._least_sets, self._least_trials / pairs_per_set) / sets_per_batch)
        growth = min(self._growth(sums), self._growth_to_give_up(sums))
        return max(math.ceil(sums.batches * growth), sums.batches + 1)

    @property
    def _least_trials(self) -> int:
        return self.trials or (DEFAULT_TRIALS if self.precision is None else 1)

    @property
    def _least_sets(self) -> int:
        return LEAST_SETS if self.precision is None else LEAST_SETS_FOR_PRECISION

    def _growth(self, sums: Sums) -> float:
        """Return by what factor the sample must still grow."""
        if not sums.counts.reachable:
            return math.inf
        growth = max(self._least_trials / sums.counts.reachable, self._least_sets / sums.fault_sets)
        if self.precision is not None and (ends := interval(sums, "delivery")):
            excess = (ends[1] - ends[0]) / 2 / self.precision
            growth = max(growth, excess if sums.counts.delivered in (0, sums.counts.reachable) else excess**2)
        return growth

    def _growth_to_give_up(self, sums: Sums) -> float:
        trials = self.trials or DEFAULT_TRIALS
        if not sums.batches or sums.counts.reachable >= trials:
            return math.inf
        return max(DRAWS_PER_TRIAL * trials / sums.counts.messages, LEAST_SETS / sums.fault_sets)
