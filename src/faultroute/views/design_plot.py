"""The networks of a design search: throughput and distance against cost, with the Pareto front marked."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from faultroute.studies.design.ranking import Design
from faultroute.views.style import literal, new_figure, save_figure, series_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {
    "throughput": "throughput (share of line rate)",
    "mean_distance": "mean distance (hops)",
    "throughput_under_faults": "throughput under faults",
}
_RING = {"s": 150, "facecolors": "none", "edgecolors": "0.25", "linewidths": 0.8}


def plot_design(rows: Sequence[Design], out: str | PathLike[str] | None = None) -> "Figure":
    """Draw each measure against cost. A ring marks the rows on the Pareto front."""
    from matplotlib.ticker import LogFormatter

    measures = [name for name in _MEASURES if all(getattr(row, name) is not None for row in rows)]
    figure, panels = new_figure(1, len(measures))
    figure.set_size_inches(figure.get_figwidth() + 2, 5)
    front = [row for row in rows if row.pareto]
    for measure, panel in zip(measures, panels, strict=True):
        for index, family in enumerate(dict.fromkeys(row.family for row in rows)):
            members = [row for row in rows if row.family == family]
            style = series_style(index) | {"linestyle": "none", "markersize": 6}
            panel.plot(*_points(members, measure), label=literal(family), **style)
        panel.scatter(*_points(front, measure), label="Pareto front", **_RING)
        panel.set(xlabel="cost", ylabel=_MEASURES[measure])
        if all(row.cost > 0 for row in rows):
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter(LogFormatter())
            panel.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
        if measure == "mean_distance" and all(row.mean_distance > 0 for row in rows):
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter(LogFormatter())
            panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    if out is not None:
        save_figure(figure, out)
    return figure


def _points(rows: Sequence[Design], measure: str) -> tuple[list[float], list[float]]:
    return [row.cost for row in rows], [getattr(row, measure) for row in rows]
