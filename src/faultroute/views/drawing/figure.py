"""A picture of a network, and of what happens in it."""

from collections.abc import Iterable, Sequence
from os import PathLike

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph.faults import Faults, faults_of
from faultroute.graph.network import Network
from faultroute.graph.partition import Partition
from faultroute.studies.link_load import Hop, LinkLoad
from faultroute.studies.route import Route
from faultroute.support.errors import InputError
from faultroute.views.drawing import backdrop
from faultroute.views.drawing.canvas import Canvas, open_canvas
from faultroute.views.drawing.walks import draw_walks
from faultroute.views.layouts import LayoutName
from faultroute.views.layouts.choosing import lay_out
from faultroute.views.layouts.names import notable_nodes, printable
from faultroute.views.style import check_figure_path, literal, save_figure

_LEGEND_ROW_INCHES = 0.2
_COLOR_BAR_INCHES = 0.9


def draw(
    network: NetworkLike,
    out: str | PathLike[str] | None = None,
    *,
    faults: Faults | None = None,
    routes: Route | Iterable[Route] = (),
    load: LinkLoad | None = None,
    cycle: Sequence[Hop] | None = None,
    partition: int | None = None,
    layout: LayoutName = "auto",
    title: str | None = None,
    legend: bool = True,
    axes: Axes | None = None,
) -> Figure:
    """Draw a network in the layout that suits it, on `axes` or on a new figure, and save it as `out` if given.

    `routes` come from `route`, `load` is a result of `evaluate` or `audit`, and both bring their faults unless `faults`
    is given. `cycle` is such a result's cycle. `partition` is the depth of a two-dimensional grid's mesh partition.
    Hosts fold into their switch, and parallel cables into one line.

    >>> draw("hypercube:3").axes[0].get_title()
    'hypercube:3'
    """
    if out is not None:
        check_figure_path(out)
    network, routes, cycle = load_network(network), [routes] if isinstance(routes, Route) else list(routes), cycle or ()
    _check_overlays(network, routes, load, cycle)
    if faults is None and (overlay := routes[0] if routes else load):
        faults = overlay.faults
    faults = faults_of(network, faults)
    meshes = None if partition is None else _partition(network, partition, layout)
    hottest = load.hottest[:1] if load else ()
    canvas = open_canvas(lay_out(network, layout), faults, notable_nodes(faults, routes, [*cycle, *hottest]), axes)

    if meshes:
        backdrop.draw_partition(canvas, meshes)
    draw_walks(canvas, routes, cycle)
    if load is None:
        backdrop.draw_wires(canvas, faults, muted=bool(routes or cycle))
    else:
        backdrop.draw_load(canvas, faults, load)
    backdrop.draw_dead_wires(canvas, faults)
    backdrop.draw_nodes(canvas, faults)
    backdrop.draw_text(canvas, faults)
    canvas.axes.set_title(
        literal(printable(network.name) if title is None else title), fontsize=1.25 * canvas.caption_size
    )
    legend_rows = _add_legend(canvas) if legend and canvas.legend else 0

    figure = canvas.axes.figure.figure  # The whole figure, even if the axes are in a subfigure.
    if axes is None:
        margins = _COLOR_BAR_INCHES * (load is not None), _LEGEND_ROW_INCHES * legend_rows
        figure.set_size_inches(*figure.get_size_inches() + canvas.boldness * np.array(margins))
    if out is not None:
        save_figure(figure, out)
    return figure


def _check_overlays(network: Network, routes: Sequence[Route], load: LinkLoad | None, cycle: Sequence[Hop]) -> None:
    channel_count = len(network.neighbors)
    for route in routes:
        try:
            faults_of(network, route.faults)
        except InputError:
            raise InputError(f"these routes run in {route.faults.network.name}, not in {network.name}") from None
    if load is not None and not isinstance(load, LinkLoad):
        raise InputError("load must be one result of evaluate or audit, such as evaluate(network, router)[0]")
    if load is not None and len(load.loads) != channel_count:
        raise InputError(f"this load was measured on another network than {network.name}")
    for step in (*cycle, *(load.hottest if load else ())):
        if step.channel >= channel_count or Hop.of(network, step.channel).to_switch != step.to_switch:
            raise InputError(f"{network.name} has no cable from {step.switch!r} to {step.to_switch!r} to draw on")


def _partition(network: Network, depth: int, layout: LayoutName) -> Partition:
    if layout != "auto":
        raise InputError(f"a partition is drawn on the grid, so it cannot go with the layout {layout!r}")
    return Partition.of(network, "a partition", depth)


def _add_legend(canvas: Canvas) -> int:
    """Put the legend under the picture, in as many columns as fit, and return how many rows it takes."""
    width = canvas.axes.get_position(original=True).width * canvas.axes.figure.bbox.width / canvas.axes.figure.dpi * 72
    entry_width = (0.55 * max(len(str(entry.get_label())) for entry in canvas.legend) + 5) * canvas.caption_size
    rows = -(-len(canvas.legend) // max(1, int(width / entry_width)))
    canvas.axes.legend(
        handles=canvas.legend,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=-(-len(canvas.legend) // rows),
        frameon=False,
        fontsize=canvas.caption_size,
        handlelength=2.6,
    )
    return rows + 1
