"""What a fault model provides.

A model is a module with ``build(network, **options) -> Sampler``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from faultroute.support.arrays import Mask

Draw = Callable[[np.random.Generator, int, Mask, Mask], None]


@dataclass(frozen=True)
class Sampler:
    population: int
    """The number of things that can fail; a rate is a share of it."""
    draw: Draw
    """``draw(random, count, live_links, live_nodes)`` fails `count` things in each row of masks that start all true.

    A row is one fault set. The links of a dead node are taken care of afterwards.
    """
    unit: str
    """What is counted, in the plural."""
    check: Callable[[int], None] | None = None
    """If not every count up to `population` can be drawn, ``check(count)`` raises an `InputError` for the others."""
