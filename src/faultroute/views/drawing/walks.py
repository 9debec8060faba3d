"""Routes and a deadlock cycle, as arrows along the wires."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from faultroute.studies.link_load import Hop
from faultroute.studies.route import Route, headline
from faultroute.views.drawing import inks
from faultroute.views.drawing.canvas import Canvas
from faultroute.views.layouts.curves import point_along, to_the_left
from faultroute.views.layouts.layout import Strokes
from faultroute.views.layouts.trails import trails

_DASHES = ("-", (0, (3, 0.8)), (0, (1, 0.7)), (0, (4, 0.7, 1, 0.7)))
_ARROW = np.array([(0.6, 0), (-0.5, 0.5), (-0.25, 0), (-0.5, -0.5)])


def draw_walks(canvas: Canvas, routes: Sequence[Route], cycle: Sequence[Hop]) -> None:
    width = 1.2 * canvas.boldness + canvas.pen
    walks = [*(route.channels for route in routes), [step.channel for step in cycle]]
    *route_hops, cycle_hops = trails(canvas.layout, walks, gap=(3.6 if cycle else 2.2) * width / canvas.scale)
    if cycle:
        color = inks.route_color(max(len(routes), 1))
        _draw_hops(canvas, cycle_hops, "cycle", color, 1.5 * width, "-")
        canvas.explain(f"deadlock cycle of {len(cycle)} cables", color=color, linestyle="-", linewidth=1.5 * width)
    for position, (route, hops) in enumerate(zip(routes, route_hops, strict=True)):
        color, dashes = inks.route_color(position), _DASHES[position % len(_DASHES)]
        _draw_hops(canvas, hops, f"route-{position}", color, width, dashes)
        canvas.explain(headline(route), color=color, linestyle=dashes, linewidth=width)
    _mark_ends(canvas, routes)


def _draw_hops(canvas: Canvas, hops: list[Strokes], name: str, color: str, width: float, dashes: object) -> None:
    canvas.lines(hops, f"{name}-casing", color="white", linewidth=width + 1.4, zorder=4)
    canvas.lines(hops, name, color=color, linewidth=width, linestyle=dashes, zorder=5)
    heads = []
    for stroke in (stroke for strokes in hops for stroke in strokes):
        middle = point_along(stroke, 0.54)  # Off center, so that two opposite arrows do not merge.
        heading = point_along(stroke, 0.55) - middle
        heading *= 3.4 * width / canvas.scale / np.hypot(*heading)
        heads.append(middle + _ARROW @ [heading, to_the_left(heading)])
    canvas.axes.add_collection(PolyCollection(heads, facecolor=color, edgecolor="none", zorder=5), autolim=False)


def _mark_ends(canvas: Canvas, routes: Sequence[Route]) -> None:
    """Ring the source and box the target. Where a message came to grief gets a diamond in its router's color."""
    points = canvas.layout.points
    size = max(2 * canvas.lettering.radius * canvas.scale, 5) + 5
    outline: dict[str, Any] = {"linestyle": "none", "mfc": "none", "mew": 1.6, "zorder": 7, "clip_on": False}
    failed = [(position, route) for position, route in enumerate(routes) if route.nodes[-1] != route.target]
    for meaning, marker, nodes in (
        ("source", "o", {route.nodes[0] for route in routes}),
        ("target", "s", {route.target for route in routes}),
    ):
        if nodes:
            canvas.axes.plot(*points[list(nodes)].T, marker=marker, markersize=size, mec=inks.TEXT, **outline)
            canvas.explain(meaning, marker=marker, markersize=8, mfc="none", mec=inks.TEXT, mew=1.6)
    for order, (position, route) in enumerate(failed):
        earlier = sum(other.nodes[-1] == route.nodes[-1] for _, other in failed[:order])
        color = inks.route_color(position)
        canvas.axes.plot(*points[route.nodes[-1]], marker="D", markersize=size + 4 * earlier, mec=color, **outline)
    if failed:
        canvas.explain(
            "stopped here", marker="D", markersize=7, mfc="none", mec=inks.route_color(failed[0][0]), mew=1.6
        )
