"""Scoring families, and saying which is strictly more scalable."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from faultroute.analysis.scalability.measures import MEASURES, Curve, Weights, plain_limits, score_curve
from faultroute.analysis.scalability.sequences import GrowthSequence
from faultroute.support.arguments import one_or_many
from faultroute.support.errors import InputError
from faultroute.support.progress import Progress, part_of, silent

MAX_REQUEST = 2**32

_SETTLED = 2**20
"""How far a declared sequence is followed to estimate its limits."""


@dataclass(frozen=True)
class Scalability:
    """A family's scores, from 0 to 1, over the requests for 1 to `up_to` nodes."""

    family: str
    up_to: int
    plain: float
    """The mean of the nodes asked for over the nodes that must be bought."""
    logarithmic: float
    """The same, discounted where diameter plus degree strays from a hypercube's."""
    combined: float
    """The same, also discounted for each further distinct degree."""
    lower_limit: float
    """The plain measure never settles, but swings between two limits."""
    upper_limit: float
    limits_exact: bool
    """Whether the limits follow from a size ratio that the family states. If not, they are estimates."""
    last_swing: dict[str, tuple[float, float]]
    """Each measure's lowest and highest score over the last doubling, or two sizes if they span more."""
    more_scalable_than: tuple[str, ...]
    """The other families whose upper limit is below this one's lower limit."""
    curve: Curve = field(repr=False, compare=False)


def scalability(
    families: str | Iterable[str],
    *,
    up_to: int = 1024,
    log_weight: float = 0.1,
    type_weight: float = 0.025,
    progress: Progress = silent,
) -> list[Scalability]:
    """Score each family, such as ``"ocube"``, ``"debruijn:3"`` or ``"my_cube.py"``, on requests of up to `up_to` nodes.

    >>> cube, overlapped = scalability(["hypercube", "ocube"], up_to=1024)
    >>> round(cube.combined, 6), round(overlapped.combined, 6), overlapped.more_scalable_than
    (0.752686, 0.877301, ('hypercube',))
    """
    if not 1 <= up_to <= MAX_REQUEST:
        raise InputError(f"the largest request must be from 1 to {MAX_REQUEST:,} nodes, got {up_to:,}")
    weights = Weights(log_weight, type_weight)
    sequences = [GrowthSequence.of(family, up_to) for family in one_or_many(families)]
    if not sequences:
        raise InputError("name at least one family, such as hypercube")
    rows = [
        _score(sequence, up_to, weights, part_of(progress, position, len(sequences)))
        for position, sequence in enumerate(sequences)
    ]
    return [
        replace(row, more_scalable_than=tuple(other.family for other in rows if row.lower_limit > other.upper_limit))
        for row in rows
    ]


def _score(sequence: GrowthSequence, up_to: int, weights: Weights, progress: Progress) -> Scalability:
    curve = score_curve(sequence.stretches(up_to), up_to, weights, progress)
    plain, logarithmic, combined = curve.scores[:, -1].tolist()
    ratio = sequence.size_ratio
    lower, upper = _estimate_limits(sequence, curve, weights) if ratio is None else plain_limits(ratio)
    swing = {name: (low, high) for name, (low, high) in zip(MEASURES, curve.last_swing().tolist(), strict=True)}
    return Scalability(
        sequence.spec.text, up_to, plain, logarithmic, combined, lower, upper, ratio is not None, swing, (), curve
    )


def _estimate_limits(sequence: GrowthSequence, curve: Curve, weights: Weights) -> tuple[float, float]:
    """Continue an arithmetic or geometric progression; otherwise take the last swing."""
    if sequence.is_declared and curve.requests[-1] < _SETTLED:
        with suppress(InputError):  # The sequence ends sooner.
            curve = score_curve(sequence.stretches(_SETTLED), _SETTLED, weights)
    if len(curve.last_sizes) == 3 and not sequence.is_declared:
        first, second, third = curve.last_sizes
        if third - second == second - first:
            return plain_limits(1)
        if first * third == second**2:
            return plain_limits(second / third)
    lower, upper = curve.last_swing()[0].tolist()
    return lower, upper
