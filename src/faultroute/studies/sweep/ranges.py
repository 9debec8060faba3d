"""Reading lists and ranges of rates and counts."""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from faultroute.faults.sampling import Rate, parse_rate
from faultroute.support.errors import InputError

MAX_POINTS = 10_000


def parse_rates(rates: Rate | Iterable[Rate]) -> list[Fraction]:
    """Read numbers, or text in which each item is a rate or an inclusive range.

    >>> [float(rate) for rate in parse_rates("0:0.3:0.1,0.45")]
    [0.0, 0.1, 0.2, 0.3, 0.45]
    """
    return [parse_rate(rate) for rate in _expand(rates, "rates", "0:0.9:0.1", default_step=None)]


def parse_counts(counts: int | str | Iterable[int]) -> list[int]:
    """Read whole numbers, or text such as ``1:8``, ``0:100:10`` or ``1,2,4``."""
    values = _expand(counts, "counts", "1:8", default_step=Decimal(1))
    if broken := [value for value in values if value != value.to_integral_value()]:
        raise InputError(f"fault counts must be whole numbers, got {broken[0]}")
    return [int(value) for value in values]


def _expand(given: Rate | Iterable[Rate], what: str, example: str, *, default_step: Decimal | None) -> list[Decimal]:
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    values: list[Decimal] = []
    for item in items:
        parts = [_number(part, what) for part in str(item).split(":")]
        start, stop, step = (parts[0], parts[0], Decimal(1)) if len(parts) == 1 else (*parts, default_step)[:3]
        if len(parts) > 3 or start is None or stop is None or step is None or step <= 0 or stop < start:
            raise InputError(f"a range of {what} is START:STOP:STEP and rises, as in {example}; got {item!r}")
        if len(values) + (stop - start) / step >= MAX_POINTS:
            raise InputError(f"{what} may list at most {MAX_POINTS:,} values")
        values += [start + position * step for position in range(int((stop - start) / step) + 1)]
    if not values:
        raise InputError(f"{what} lists no values")
    return values


def _number(text: str, what: str) -> Decimal:
    try:
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) < 30:
            return number
    except InvalidOperation:
        pass
    raise InputError(f"{what} must be decimal numbers, got {text!r}")
