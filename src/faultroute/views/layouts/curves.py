"""Lines between nodes: straight where they can be, bowed where they would seem to touch a third node."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from faultroute.support.arrays import Floats, Indices
from faultroute.views.layouts.layout import NODE_RADIUS, Strokes

_BOWS = np.array([0, 0.06, -0.06, 0.1, -0.1, 0.14, -0.14, 0.2, -0.2, 0.28, -0.28])
_CLEARANCE = NODE_RADIUS + 0.08
_MOST_WIRES_STEERED = 600
_DRAWN_POINTS = 17
_PROBED_POINTS = 65


def bowed(points: Floats, ends: Indices, bows: ArrayLike = 0.0) -> list[Strokes]:
    """Join `ends` by parabolas. A bow is how far the middle moves to the left, as a share of the length."""
    bows = np.broadcast_to(bows, len(ends))
    curves = _parabolas(points, ends, bows, _DRAWN_POINTS)
    return [[curve if bow else curve[[0, -1]]] for curve, bow in zip(curves, bows, strict=True)]


def steered(points: Floats, ends: Indices, crowded_bows: ArrayLike = 0.0) -> list[Strokes]:
    """Give each wire the least bow that clears other nodes. Among very many wires, none would: use `crowded_bows`."""
    if not 0 < len(ends) <= _MOST_WIRES_STEERED:
        return bowed(points, ends, crowded_bows)
    tree = KDTree(points)
    first, second = points[ends.T]
    outside_on_left = ((first + second - 2 * points.mean(axis=0)) * to_the_left(second - first)).sum(axis=1) >= 0
    choices = _BOWS[:, None] * np.where(outside_on_left, 1, -1)
    clearances = []
    for bows in choices:
        distances, nearest = tree.query(_parabolas(points, ends, bows, _PROBED_POINTS))
        own = (nearest == ends[:, :1]) | (nearest == ends[:, 1:])
        clearances.append(np.where(own, _CLEARANCE, distances).min(axis=1).clip(max=_CLEARANCE))
    best = np.argmax(np.array(clearances) - 0.3 * abs(choices), axis=0)
    return bowed(points, ends, choices[best, np.arange(len(ends))])


def point_along(stroke: Floats, share: float) -> Floats:
    """Return the point that lies a `share` of the way along a stroke."""
    position = share * (len(stroke) - 1)
    before = min(int(position), len(stroke) - 2)
    return np.array(stroke[before] + (position - before) * (stroke[before + 1] - stroke[before]))


def to_the_left(vectors: Floats) -> Floats:
    return vectors[..., ::-1] * (-1, 1)


def _parabolas(points: Floats, ends: Indices, bows: Floats, count: int) -> Floats:
    starts, spans = points[ends[:, 0], None], (points[ends[:, 1]] - points[ends[:, 0]])[:, None]
    shares = np.linspace(0, 1, count)[:, None]
    return np.asarray(starts + shares * spans + 4 * shares * (1 - shares) * bows[:, None, None] * to_the_left(spans))
