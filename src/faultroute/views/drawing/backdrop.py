"""The network itself: wires, plain or colored by load; nodes; faults; text; and the mesh partition behind them."""

from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.patches import FancyBboxPatch

from faultroute.graph.faults import Faults
from faultroute.graph.partition import Partition
from faultroute.studies.link_load import LinkLoad
from faultroute.views.drawing import inks
from faultroute.views.drawing.canvas import Canvas
from faultroute.views.layouts.curves import point_along
from faultroute.views.layouts.layout import Condition
from faultroute.views.style import literal

_DASHES = (0, (2.5, 2))
_MOST_CROSSES = 400


def draw_wires(canvas: Canvas, faults: Faults, *, muted: bool) -> None:
    """`muted` lets what is drawn on top stand out."""
    layout = canvas.layout
    live = np.flatnonzero(layout.wires.cable_counts(faults.live_links))
    opacity = inks.wire_opacity(layout) * (0.75 if muted else 1)
    strokes = [layout.strokes[wire] for wire in live]
    canvas.lines(strokes, "links", color=inks.WIRE, alpha=opacity, linewidth=canvas.pen * (0.5 + opacity / 2), zorder=2)
    counted = [layout.strokes[wire] for wire in canvas.lettering.counts]  # In a crowd, a count needs a line to go with.
    canvas.lines(
        counted, "counted-links", color=inks.WIRE, alpha=max(opacity, 0.6), linewidth=0.8 * canvas.pen, zorder=2
    )


def draw_load(canvas: Canvas, faults: Faults, load: LinkLoad) -> None:
    layout = canvas.layout
    peaks = layout.wires.peak_loads(load.loads)
    live = np.flatnonzero(layout.wires.cable_counts(faults.live_links))
    hottest_last = live[np.argsort(peaks[live], kind="stable")]
    scale = Normalize(*layout.wires.load_range(peaks, faults))
    widths = canvas.pen * inks.wire_opacity(layout) ** 0.7 * (1.1 + 2.4 * scale(peaks[hottest_last]) ** 2)
    strokes = [layout.strokes[wire] for wire in hottest_last]
    lines = canvas.lines(strokes, "load", array=peaks[hottest_last], cmap=inks.LOAD, norm=scale, lw=widths, zorder=2)
    bar = canvas.axes.figure.colorbar(lines, ax=canvas.axes, shrink=0.6, aspect=30, fraction=0.04, pad=0.02)
    bar.set_label(
        literal(f"load on one cable, {load.traffic} (most: {load.max_load:,.6g})"), fontsize=canvas.caption_size
    )
    bar.ax.tick_params(labelsize=canvas.caption_size)


def draw_dead_wires(canvas: Canvas, faults: Faults) -> None:
    """A cross marks a wire that failed by itself. One that only lost a node is faint."""
    layout, pen = canvas.layout, canvas.pen
    conditions = layout.wires.conditions(faults)
    cut, idle, thinned = (
        [layout.strokes[wire] for wire in np.flatnonzero(conditions == condition)]
        for condition in (Condition.CUT, Condition.IDLE, Condition.THINNED)
    )
    opacity = inks.wire_opacity(layout)
    canvas.lines(idle, "idle-links", color=inks.WIRE, alpha=0.7 * opacity, lw=0.8 * pen, ls=":", zorder=2)
    many = len(cut) > _MOST_CROSSES
    canvas.lines(cut, "failed-links", color=inks.FAULT, alpha=opacity if many else 1, lw=0.8, ls=_DASHES, zorder=3)
    canvas.lines(thinned, "thinned-links", color=inks.FAULT, lw=0.8 * pen, zorder=3)
    if cut:
        cross: dict[str, Any] = {
            "color": inks.FAULT,
            "marker": "" if many else "x",
            "markersize": 2 + 3 * pen,
            "mew": 0.5 + pen,
        }
        middles = np.array([point_along(stroke, 0.5) for strokes in cut for stroke in strokes])
        canvas.axes.plot(*middles.T, linestyle="none", zorder=3, **cross)
        canvas.explain("failed link", linestyle=_DASHES, linewidth=0.9, **cross)
    if thinned:
        canvas.explain("some cables failed (live/all)", color=inks.FAULT, linestyle="-", linewidth=0.9)


def draw_nodes(canvas: Canvas, faults: Faults) -> None:
    layout, lettering = canvas.layout, canvas.lettering
    fills = np.where(layout.host_counts > 0, inks.SWITCH_WITH_HOSTS, inks.SWITCH)
    rim = min(0.8, canvas.scale / 30)
    for name, nodes, fill in (("nodes", faults.live_nodes, fills), ("failed-nodes", faults.dead_nodes, inks.FAULT)):
        colors = np.broadcast_to(fill, len(nodes))[nodes]
        canvas.discs(layout.points[nodes], lettering.radius, name, fc=colors, ec=inks.TEXT, lw=rim, zorder=6)
    if faults.dead_nodes.any():
        canvas.explain("failed node", marker="o", markersize=8, color=inks.FAULT)
    if counts := set(layout.host_counts.tolist()) - {0}:
        amount = f"{min(counts)} to {max(counts)}" if len(counts) > 1 else str(min(counts))
        meaning = f"switch with {amount} host{'' if amount == '1' else 's'}"
        canvas.explain(meaning, marker="o", markersize=8, mfc=inks.SWITCH_WITH_HOSTS, mec=inks.TEXT, mew=0.8)


def draw_text(canvas: Canvas, faults: Faults) -> None:
    lettering = canvas.lettering
    for (x, y), text, dead in zip(canvas.layout.points, lettering.inside, faults.dead_nodes, strict=False):
        if text:
            canvas.text(x, y, text, fontsize=lettering.inside_size, color="white" if dead else inks.TEXT)
    backing = {"boxstyle": "round,pad=0.08", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for label in (*lettering.names, *lettering.counts.values()):
        canvas.text(label.x, label.y, label.text, rotation=90 * label.upright, bbox=backing)
    if lettering.usual_cables > 1:
        canvas.explain(f"{lettering.usual_cables} cables, unless marked", color=inks.WIRE, linestyle="-", linewidth=1)


def draw_partition(canvas: Canvas, partition: Partition) -> None:
    for mesh in range(len(partition.shapes)):
        low, high = canvas.layout.points[partition.meshes == mesh][[0, -1]]
        shape: dict[str, Any] = {
            "boxstyle": "round,pad=0.48,rounding_size=0.3",
            "fc": inks.MESH,
            "ec": inks.MESH_RIM,
            "lw": 0.6,
        }
        canvas.axes.add_patch(FancyBboxPatch(low, *(high - low), zorder=1, gid=f"mesh-{mesh}", **shape))
    canvas.explain(f"mesh at depth {partition.depth}", marker="s", markersize=9, mfc=inks.MESH, mec=inks.MESH_RIM)
