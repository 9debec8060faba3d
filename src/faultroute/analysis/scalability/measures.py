"""The plain, logarithmic and combined measures of Hossein Ghorban, Hesaam and Sarbazi-Azad."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faultroute.analysis.scalability.sequences import Stretch
from faultroute.support.arrays import Floats, Integers
from faultroute.support.errors import InputError
from faultroute.support.progress import Progress, silent

MEASURES = ("plain", "logarithmic", "combined")

_POINTS_PER_DOUBLING = 256


@dataclass(frozen=True)
class Weights:
    log_weight: float
    type_weight: float

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            if not 0 <= weight < math.inf:
                raise InputError(f"the {name.replace('_', ' ')} must be 0 or more, got {weight}")

    def worth(self, members: Stretch) -> Floats:
        """Return ``worth[measure, member]``: what one node that was asked for adds to the sum."""
        excess = members.diameter_plus_degree / (2 * np.log2(members.nodes)) - 1
        types = np.arange(members.distinct_degrees.max() + 1)
        discounts = (1.0 + self.type_weight * types) ** (1 - types)
        worth = np.empty((len(MEASURES), len(members.nodes)))
        worth[0] = 1 / members.nodes
        worth[1] = worth[0] / np.sqrt(1 + self.log_weight * excess**2)
        worth[2] = worth[1] * discounts[members.distinct_degrees]
        return worth


@dataclass(frozen=True, eq=False)
class Curve:
    """The measures as the largest request grows: at every request up to a few hundred, then at samples and peaks."""

    requests: Integers
    scores: Floats
    """``scores[measure, point]``, in the order plain, logarithmic, combined."""
    last_sizes: tuple[int, ...]
    """The last three sizes that the requests reach."""

    def last_swing(self) -> Floats:
        """Return each measure's lowest and highest score over the last doubling, or two sizes if they span more."""
        scores = self.scores[:, self.requests >= min(self.requests[-1] / 2, *self.last_sizes[-2:])]
        return np.column_stack([scores.min(axis=1), scores.max(axis=1)])


def score_curve(stretches: Iterable[Stretch], up_to: int, weights: Weights, progress: Progress = silent) -> Curve:
    """Sum size by size, never request by request. Every family starts with one node, which scores 1."""
    samples = np.unique(np.geomspace(1, up_to, 2 + int(_POINTS_PER_DOUBLING * math.log2(up_to))).round())
    total, last_sizes = np.ones((len(MEASURES), 1)), [1.0]
    requests, scores = [np.ones(1)], [total]
    for members in stretches:
        sizes, worth = members.nodes, weights.worth(members)
        before = np.append(members.start, sizes[:-1])
        asked = _sum_between(before, sizes)
        inside = samples[slice(*np.searchsorted(samples, [members.start, sizes[-1]], side="right"))]
        if len(inside):
            points = np.union1d(inside, np.minimum(sizes[np.searchsorted(sizes, inside)], up_to))
            serving = np.searchsorted(sizes, points)
            earlier = np.column_stack([_weighted_sum(worth[:, :member], asked[:member]) for member in serving])
            requests.append(points)
            scores.append((total + earlier + worth[:, serving] * _sum_between(before[serving], points)) / points)
        total = total + _weighted_sum(worth, asked)
        last_sizes = [*last_sizes, *sizes[: np.searchsorted(sizes, up_to, side="right")][-3:]][-3:]
        progress(min(sizes[-1], up_to), up_to)
    return Curve(np.concatenate(requests).astype(np.int64), np.hstack(scores), tuple(map(int, last_sizes)))


def plain_limits(size_ratio: float) -> tuple[float, float]:
    """Return the plain measure's lower and upper limits, where each size over the next tends to `size_ratio`.

    >>> plain_limits(1 / 4)
    (0.5, 0.625)
    """
    return math.sqrt(size_ratio), (1 + size_ratio) / 2


def _weighted_sum(worth: Floats, asked: Floats) -> Floats:
    return np.asarray(np.einsum("ij,j->i", worth, asked)[:, None])


def _sum_between(above: Floats, last: Floats) -> Floats:
    return (above + 1 + last) * (last - above) / 2
