"""Placing text so that it covers no node and no other text."""

from dataclasses import dataclass

import numpy as np

from faultroute.support.arrays import Floats

_NARROW = frozenset(" .,:;'|!()/-fijlrtIJ")
_LINE_HEIGHT = 1.15
_MARGIN = 0.25


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    y: float
    """With `x`, the middle of the text."""
    upright: bool
    """Whether it reads from bottom to top."""


def text_width(text: str) -> float:
    """Estimate a width in font sizes. The font is the viewer's, so this errs toward a wide one."""
    return sum(0.36 if letter in _NARROW else 0.7 if letter.isupper() else 0.63 for letter in text)


class Sheet:
    """The boxes that nodes and text have taken, in the layout's units."""

    def __init__(self, points: Floats, radius: float, font_size: float) -> None:
        self._radius, self._font_size = radius, font_size
        self._middles, self._halves = points, np.full(points.shape, 0.8 * radius)

    def half_size(self, text: str, *, upright: bool = False) -> Floats:
        half = np.array([text_width(text) + _MARGIN, _LINE_HEIGHT]) * self._font_size / 2
        return np.array(half[::-1] if upright else half)

    def place_beside(self, text: str, point: Floats, sides: Floats, *, upright: bool) -> Label | None:
        """Put `text` on the first free one of a node's `sides`, such as (1, 0) for right and (1, 1) for upper right."""
        gaps = self._radius * np.where(sides.all(axis=1), 0.85, 1)[:, None] + _MARGIN * self._font_size
        return self.place(text, point + sides * (self.half_size(text, upright=upright) + gaps), upright=upright)

    def place(self, text: str, middles: Floats, *, upright: bool = False) -> Label | None:
        """Put `text` at the first free one of `middles`."""
        half = self.half_size(text, upright=upright)
        apart = [
            abs(middles[:, axis, None] - self._middles[:, axis]) >= self._halves[:, axis] + half[axis]
            for axis in (0, 1)
        ]
        free = middles[(apart[0] | apart[1]).all(axis=1)]
        if not len(free):
            return None
        self._middles, self._halves = np.vstack([self._middles, free[0]]), np.vstack([self._halves, half])
        return Label(text, float(free[0, 0]), float(free[0, 1]), upright)

    def bounds(self, least: Floats) -> Floats:
        corners = np.vstack([least, self._middles - self._halves, self._middles + self._halves])
        return np.array([corners.min(axis=0), corners.max(axis=0)])
