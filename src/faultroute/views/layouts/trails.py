"""Walks through a picture. Hops that share a wire run side by side, so that none hides another."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from faultroute.support.arrays import Floats
from faultroute.views.layouts.curves import to_the_left
from faultroute.views.layouts.layout import Layout, Strokes

_MOST_ABREAST = 5


def trails(layout: Layout, walks: Sequence[Sequence[int]], gap: float) -> list[list[Strokes]]:
    """Return the strokes of each hop of each walk, in the direction of travel. A walk is a list of channels."""
    network = layout.network
    channel_wires = layout.wires.link_wires[network.channel_links]
    uses = Counter(channel_wires[channel] for walk in walks for channel in walk)
    drawn: Counter[int] = Counter()
    sides: dict[int, int] = {}

    def hop(channel: int) -> Strokes:
        wire = channel_wires[channel]
        shift = (drawn[wire] - (uses[wire] - 1) / 2) * gap * min(1, _MOST_ABREAST / uses[wire])
        drawn[wire] += 1
        forward = network.channel_nodes[channel] == layout.wires.ends[wire, 0]
        # Sides are counted as the wire's first hop sees them, so walks that run together keep their order.
        strokes = [
            _shifted(stroke, sides.setdefault(wire, 1 if forward else -1) * shift) for stroke in layout.strokes[wire]
        ]
        return strokes if forward else [stroke[::-1] for stroke in reversed(strokes)]

    return [[hop(channel) for channel in walk] for walk in walks]


def _shifted(stroke: Floats, shift: float) -> Floats:
    headings = np.gradient(stroke, axis=0)
    return np.asarray(stroke + shift * to_the_left(headings) / np.hypot(*headings.T)[:, None])
