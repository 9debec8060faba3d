"""Curves of a sweep's figures, with their 95% bands."""

import math
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, cast

from faultroute.studies.sweep.points import FIGURES, SweepPoint
from faultroute.support.arguments import one_or_many
from faultroute.support.errors import InputError, unknown_name
from faultroute.views.style import literal, new_figure, save_figure, series_style
from faultroute.views.sweep_curves import Against, Curve, Mark, curves_of, marks, versus_marks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TITLES = {
    "delivery": "Delivery (of reachable messages)",
    "availability": "Availability (of all messages)",
    "mean_hops": "Mean hops",
    "max_hops": "Most hops",
    "optimal": "Share on a shortest path",
    "stretch": "Stretch (hops ÷ shortest)",
    "deadlock": "Share of fault sets that can deadlock",
}
_SHARES = ("delivery", "availability", "optimal", "deadlock")
_MOST_MARKERS = 20


def plot(
    points: Iterable[SweepPoint],
    out: str | PathLike[str] | None = None,
    *,
    figures: str | Iterable[str] = (),
    against: Against | None = None,
    versus: str | None = None,
    axes: "Axes | Sequence[Axes] | None" = None,
) -> "Figure":
    """Draw a panel for each of `figures` against the fault rate, the fault count or the network's size.

    The default is delivery and stretch, or availability and mean hops when networks are compared. `versus` names a
    router to subtract from the others. The picture goes to `out` (PNG, SVG or PDF) and onto `axes`, if given.
    """
    points = one_or_many(points)
    if not all(isinstance(point, SweepPoint) for point in points):
        raise InputError("plot takes the points that sweep or read_results returns")
    if not points:
        raise InputError("there are no results to plot")
    chosen = check_figures(figures) or _default_figures(points)
    several_sizes = len({point.nodes for point in points}) > len({point.rate for point in points}) == 1
    against = against or ("size" if several_sizes else "rate")
    curves, shared = curves_of(points, against)
    if axes is None:
        columns = 2 if len(chosen) == 4 else min(len(chosen), 3)
        figure, panels = new_figure(math.ceil(len(chosen) / columns), columns)
        for spare in panels[len(chosen) :]:
            spare.remove()
    else:
        panels = one_or_many(axes)
        figure = cast("Figure", panels[0].get_figure(root=True))
    for panel, name in zip(panels, chosen, strict=False):
        drawn = versus_marks(curves, name, versus) if versus else {curve: marks(curve, name) for curve in curves}
        for curve, curve_marks in drawn.items():
            _draw_curve(panel, curve, curve_marks, curves.index(curve))
        _label(panel, points, name, against, versus)
    handles, labels = panels[0].get_legend_handles_labels()
    if axes is None:
        figure.suptitle(literal(shared), fontsize="medium")
        per_row = max(int(figure.get_figwidth() * 12 // (max(map(len, labels)) + 8)), 1)
        figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), per_row), frameon=False)
        figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / per_row))
    else:
        panels[0].legend(frameon=False)
    if out is not None:
        save_figure(figure, out)
    return figure


def check_figures(figures: str | Iterable[str]) -> list[str]:
    names = [name.strip().lower().replace("-", "_") for each in one_or_many(figures) for name in each.split(",")]
    for name in names:
        if name not in FIGURES:
            raise unknown_name("figure", name, FIGURES)
    return names


def _default_figures(points: list[SweepPoint]) -> list[str]:
    compares_networks = len({point.network for point in points}) > 1
    figures = ["availability", "mean_hops"] if compares_networks else ["delivery", "stretch"]
    return figures + ["deadlock"] * any(point.deadlock is not None for point in points)


def _draw_curve(panel: "Axes", curve: Curve, curve_marks: list[Mark], index: int) -> None:
    positions, values, lows, highs = zip(*curve_marks, strict=True) if curve_marks else ((),) * 4
    style = series_style(index)
    panel.plot(positions, values, label=literal(curve.label), markevery=len(positions) // _MOST_MARKERS + 1, **style)
    if len(positions) == 1:
        panel.vlines(positions, lows, highs, color=style["color"])
    else:
        panel.fill_between(positions, lows, highs, color=style["color"], alpha=0.18, linewidth=0)


def _label(panel: "Axes", points: list[SweepPoint], figure: str, against: Against, versus: str | None) -> None:
    from matplotlib.ticker import MaxNLocator, StrMethodFormatter

    models = {point.faults for point in points}
    kind = {"links": "Link fault", "nodes": "Node fault"}.get(models.pop() if len(models) == 1 else "", "Fault")
    panel.set_xlabel("Nodes" if against == "size" else f"{kind} {against}")
    if against == "count":
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    sizes = [point.nodes for point in points]
    if against == "size" and max(sizes) >= 8 * min(sizes):
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if versus:
        panel.set_ylabel(f"{_TITLES[figure].partition(' (')[0]}, minus that of {literal(versus)}")
        panel.axhline(0, color="0.4", linewidth=0.8)
        return
    panel.set_ylabel(_TITLES[figure])
    if figure in _SHARES:
        low, high = panel.get_ylim()
        panel.set_ylim(max(low, -0.02), min(high, 1.02))
