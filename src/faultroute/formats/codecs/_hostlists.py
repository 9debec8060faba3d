"""Slurm's hostlist expressions."""

import itertools
import math
import re

from faultroute.support.errors import InputError

_NAME = r"(?:[^\[\],\s]|\[\d{1,18}(?:-\d{1,18})?(?:,\d{1,18}(?:-\d{1,18})?)*\])++"


def expand(expression: str, most: int) -> list[str]:
    """List the names in `expression`. More than `most` are refused before any is made.

    >>> expand("login,r[1-2]n[08,10]", most=100)
    ['login', 'r1n08', 'r1n10', 'r2n08', 'r2n10']
    """
    if re.sub(_NAME, "", expression).strip(", \t"):
        raise InputError(f"{expression[:60]!r} is not a list of names such as a,b[1-5,7]")
    patterns = [re.split(r"[\[\]]", name) for name in re.findall(_NAME, expression)]
    sizes = [[sum(len(numbers) for numbers, _ in _ranges(text)) for text in parts[1::2]] for parts in patterns]
    if (count := sum(map(math.prod, sizes))) > most:
        raise InputError(f"{expression[:60]!r} holds {count:,} names; there is room for {most:,}")
    names: list[str] = []
    for parts in patterns:
        choices = [_numerals(part) if position % 2 else [part] for position, part in enumerate(parts)]
        names += map("".join, itertools.product(*choices))
    return names


def _numerals(text: str) -> list[str]:
    return [str(number).zfill(width) for numbers, width in _ranges(text) for number in numbers]


def _ranges(text: str) -> list[tuple[range, int]]:
    """Return each range in brackets, with the width that its numbers are padded to."""
    ranges = []
    for part in text.split(","):
        low, _, high = part.partition("-")
        if int(high or low) < int(low):
            raise InputError(f"the range {part} runs backward")
        ranges.append((range(int(low), int(high or low) + 1), len(low)))
    return ranges
