"""95% intervals. Messages that share faults are correlated, so the fault set is the sampling unit."""

import math

from scipy.special import ndtri, stdtrit

from faultroute.engine.counts import RATIOS
from faultroute.studies.sweep.sums import Sums

Interval = tuple[float, float]

_UPPER_TAIL = 0.975
_NORMAL_QUANTILE = float(ndtri(_UPPER_TAIL))
_SHARES = ("delivery", "availability", "optimal")


def interval(sums: Sums, figure: str) -> Interval | None:
    """Return the interval of one of the `RATIOS`, or None if there is nothing to base one on."""
    top, base = RATIOS[figure]
    numerator, denominator = getattr(sums.counts, top), getattr(sums.counts, base)
    set_count = sums.fault_sets if base == "messages" else sums.reachable_sets
    if not denominator:
        return None
    ratio = numerator / denominator
    if figure in _SHARES and (numerator in (0, denominator) or set_count < 2):
        return wilson(ratio, min(set_count, denominator))
    if set_count < 2:
        return None
    # The sum over sets of (top - ratio * base)^2, in integers, since its terms nearly cancel.
    squares = (
        sums.product(top, top) * denominator**2
        - 2 * sums.product(top, base) * numerator * denominator
        + sums.product(base, base) * numerator**2
    )
    variance = squares / denominator**4 * set_count / (set_count - 1)
    quantile = float(stdtrit(set_count - 1, _UPPER_TAIL))
    if figure not in _SHARES:
        return ratio - quantile * math.sqrt(variance), ratio + quantile * math.sqrt(variance)
    # As many independent trials as would give that variance, but never more than there were messages.
    effective_size = min(ratio * (1 - ratio) / variance, denominator) if variance else denominator
    return wilson(ratio, effective_size, quantile)


def wilson(share: float, size: float, quantile: float = _NORMAL_QUANTILE) -> Interval:
    """Return Wilson's score interval for a share of `size` independent trials.

    >>> [round(end, 4) for end in wilson(1.0, 32)]
    [0.8928, 1.0]
    """
    pull = quantile**2 / size
    center = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (0.0 if share == 0 else center - reach), (1.0 if share == 1 else center + reach)
