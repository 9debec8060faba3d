"""The text in a picture: what goes inside nodes, and which names and cable counts find room beside them.

Sizes depend on a *scale*: the points on paper, or pixels on screen, in one unit of the layout.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.graph.labels import ComputedLabels
from faultroute.support.arrays import Floats, Mask
from faultroute.views.layouts.curves import point_along
from faultroute.views.layouts.layout import NODE_RADIUS, Condition, Layout
from faultroute.views.layouts.names import short_names
from faultroute.views.layouts.sheet import Label, Sheet, text_width

_LONGEST_INSIDE = 7
_INSIDE_SIZES = (0.62, 1.15)
"""The least and the most, as shares of the font size."""
_DOT_RADIUS = 0.22
_FEW_COUNTS = 12
_MOST_COUNTS = 400
_SHARES_ALONG = (0.5, 0.35, 0.65, 0.2, 0.8, 0.12, 0.88)
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_SAME_WAY = 0.8
"""The cosine past which a wire is in a label's way."""


@dataclass(frozen=True, eq=False)
class Lettering:
    radius: float
    """Of a node, in units."""
    inside: list[str]
    """The text in each node, if it would be legible: its name, or else how many hosts it has."""
    inside_size: float
    shows_hosts: bool
    """Whether `inside` counts hosts."""
    names: list[Label]
    counts: dict[int, Label]
    """The cable counts, by wire."""
    usual_cables: int
    """The cables in a wire that has no count beside it."""
    bounds: Floats
    """The layout's bounds, grown to hold the text."""


def letter(layout: Layout, faults: Faults, scale: float, size: float, notable: Iterable[int] = ()) -> Lettering:
    """Place text of font `size` so that none overlaps. The `notable` nodes get their names before the others."""
    names, hosts = short_names(layout.network.labels), layout.host_counts
    regular = isinstance(layout.network.labels, ComputedLabels) or max(map(len, names)) <= _LONGEST_INSIDE
    terse = regular and len(set(hosts) - {0}) <= 1 and layout.label_sides is None
    inside = names if terse else [str(count or "") for count in hosts]
    widest = max(map(text_width, ["00.", *inside]))
    inside_size = min(_INSIDE_SIZES[1] * size, 1.8 * NODE_RADIUS * scale / widest)
    legible = any(inside) and inside_size >= _INSIDE_SIZES[0] * size
    radius = NODE_RADIUS if legible else _DOT_RADIUS

    sheet = Sheet(layout.points, radius, size / scale)
    if not terse:
        hubs_first = np.argsort(-layout.network.degrees, kind="stable").tolist()
        placed = _place_names(layout, sheet, names, [*notable, *hubs_first])
    else:  # Such names follow a rule, so a few are enough.
        placed = _place_names(layout, sheet, names, () if legible else notable)
    usual, counts = _place_counts(layout, sheet, faults)
    return Lettering(
        radius=radius,
        inside=inside if legible else [],
        inside_size=inside_size,
        shows_hosts=legible and not terse,
        names=placed,
        counts=counts,
        usual_cables=usual,
        bounds=sheet.bounds(layout.bounds),
    )


def _place_names(layout: Layout, sheet: Sheet, names: list[str], nodes: Iterable[int]) -> list[Label]:
    upright = _in_tight_row(layout, sheet, names)
    placed = (
        sheet.place_beside(
            names[node],
            layout.points[node],
            _sides_for(layout, node),
            upright=bool(upright[node]),
        )
        for node in dict.fromkeys(nodes)
    )
    return [label for label in placed if label]


def _sides_for(layout: Layout, node: int) -> Floats:
    """List where a node's name may go; first, the sides by which none of its wires leaves."""
    if layout.label_sides is not None:
        return np.array([(0, layout.label_sides[node])])
    cosines = layout.departures[node] @ _SIDES.T / np.hypot(*_SIDES.T)
    return np.asarray(_SIDES[np.argsort(cosines.max(axis=0, initial=_SAME_WAY), kind="stable")])


def _in_tight_row(layout: Layout, sheet: Sheet, names: list[str]) -> Mask:
    """Mark the nodes in rows whose names would collide if they lay flat."""
    tight = np.zeros(len(names), np.bool_)
    if layout.label_sides is not None:
        for height in np.unique(layout.points[:, 1]):
            row = np.flatnonzero(layout.points[:, 1] == height)
            widest = 2 * max(sheet.half_size(names[node])[0] for node in row)
            tight[row] = np.diff(np.sort(layout.points[row, 0])).min(initial=np.inf) < widest
    return tight


def _place_counts(layout: Layout, sheet: Sheet, faults: Faults) -> tuple[int, dict[int, Label]]:
    """Count parallel cables. Where many wires have them, only those that differ from the usual are marked."""
    cables, live = layout.wires.cable_counts(), layout.wires.cable_counts(faults.live_links)
    usual = int(np.bincount(cables).argmax()) if np.count_nonzero(cables > 1) > _FEW_COUNTS else 1
    thinned = layout.wires.conditions(faults) == Condition.THINNED
    counts = {}
    for wire in [*np.flatnonzero(thinned), *np.flatnonzero(~thinned & (cables != usual))][:_MOST_COUNTS]:
        text = f"{live[wire]}/{cables[wire]}" if thinned[wire] else f"×{cables[wire]}"
        middles = np.array([point_along(layout.strokes[wire][0], share) for share in _SHARES_ALONG])
        if label := sheet.place(text, middles):
            counts[int(wire)] = label
    return usual, counts
