"""Handing out batches to workers, and adding up what comes back in batch order."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from faultroute.engine.pool import Pool
from faultroute.studies.sweep.batches import Outcome, Task
from faultroute.studies.sweep.experiment import Experiment
from faultroute.studies.sweep.goal import Goal
from faultroute.studies.sweep.records import Record
from faultroute.studies.sweep.sums import Sums
from faultroute.support.progress import Progress

Save = Callable[[list[Record]], None]

_SECONDS_BETWEEN_SAVES = (1.0, 300.0)
_SHARE_OF_RUN_AT_RISK = 0.05


@dataclass
class Series:
    """One experiment's batches so far, from the first on."""

    experiment: Experiment
    total: Sums
    is_over: bool
    unsaved: Record = field(init=False)

    def __post_init__(self) -> None:
        self.mark_saved()

    def add(self, batch: Sums, goal: Goal) -> None:
        # One assignment, so that a record saved after Ctrl-C is right wherever that struck.
        self.unsaved = Record(self.experiment, self.unsaved.first_batch, self.unsaved.sums + batch)
        self.total += batch
        self.is_over = goal.is_over(self.total)

    def mark_saved(self) -> None:
        self.unsaved = Record(self.experiment, self.total.batches, Sums())


class Point:
    """Every router's series at one fault count. They share batches."""

    def __init__(self, series: list[Series], goal: Goal) -> None:
        self.series = series
        self._goal = goal
        self._early: dict[tuple[int, int], Sums] = {}
        self._issued = self.done
        self._seconds_per_batch = math.inf
        self.expected = self._estimate()

    @property
    def done(self) -> int:
        return min((series.total.batches for series in self.series if not series.is_over), default=0)

    def next_task(self, workers: int, seconds: float) -> Task | None:
        self._issued = max(self._issued, self.done)
        # An estimate from few batches is rough, so it is trusted only a little further than they reach.
        trusted = min(self.expected, 2 * self.done + 4 * workers)
        if self._issued >= trusted:
            return None
        size = max(min(int(seconds / self._seconds_per_batch), (trusted - self._issued) // workers), 1)
        batches = range(self._issued, self._issued + size)
        self._issued += size
        wanted_from = tuple(None if series.is_over else series.total.batches for series in self.series)
        return Task(self.series[0].experiment.fault_count, batches, wanted_from)

    def absorb(self, task: Task, outcome: Outcome) -> None:
        self._seconds_per_batch = max(outcome.seconds, 1e-6) / len(task.batches)
        self._early.update(outcome.sums)
        for router, series in enumerate(self.series):
            while not series.is_over and (batch := self._early.pop((series.total.batches, router), None)):
                series.add(batch, self._goal)
        self.expected = self._estimate()
        if not self.expected:
            self._early.clear()

    def _estimate(self) -> int:
        sampling = self.series[0].experiment.sets_per_batch, self.series[0].experiment.pairs_per_set
        unfinished = (series.total for series in self.series if not series.is_over)
        return max((self._goal.batches_expected(total, *sampling) for total in unfinished), default=0)


def run_points(points: dict[int, Point], pool: Pool[Task, Outcome], save: Save, progress: Progress) -> None:
    """Sample each fault count's point until it is over. However this ends, what was added up is saved."""
    unfinished = {count: point for count, point in points.items() if point.expected}
    started = saved = time.monotonic()
    try:
        while unfinished:
            for point in unfinished.values():
                while pool.has_room and (task := point.next_task(pool.workers, pool.task_seconds)):
                    pool.submit(task)
                if not pool.has_room:
                    break
            task, outcome = pool.collect()
            if point_of_task := unfinished.get(task.fault_count):
                point_of_task.absorb(task, outcome)
                if not point_of_task.expected:
                    _save([unfinished.pop(task.fault_count)], save)
            if time.monotonic() - saved > _save_interval(saved - started):
                _save(list(unfinished.values()), save)
                saved = time.monotonic()
            partial = sum(point.done / point.expected for point in unfinished.values())
            progress(len(points) - len(unfinished) + partial, len(points))
    finally:
        _save(list(points.values()), save)


def _save_interval(seconds_run: float) -> float:
    """Save less often as a run goes on, so that a week of it does not fill a file with rows."""
    least, most = _SECONDS_BETWEEN_SAVES
    return min(max(seconds_run * _SHARE_OF_RUN_AT_RISK, least), most)


def _save(points: list[Point], save: Save) -> None:
    changed = [series for point in points for series in point.series if series.unsaved.sums.batches]
    if changed:
        # A router that was named twice has two series of one experiment.
        save(list({series.experiment.key: series.unsaved for series in reversed(changed)}.values())[::-1])
    for series in changed:
        series.mark_saved()
