"""Reading a list of links in bulk, where every row is as plain as a program writes it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from faultroute.support.arrays import Indices

_CHARACTERS_PER_CHUNK = 2**20


class Links(NamedTuple):
    names: list[str]
    """In order of appearance."""
    ends: Indices
    """``ends[link]`` is two positions in `names`."""
    lines: Indices

    @classmethod
    def of(cls, names: Iterable[str], lines: Iterable[int]) -> "Links":
        """Number `names`, which are the two ends of one link after another."""
        numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        ends = np.fromiter(map(numbers.__getitem__, names), np.int32).reshape(-1, 2)
        return cls(list(numbers), ends, np.fromiter(lines, np.int32, len(ends)))


def plain_links(text: str, first_line: int, separator: str, width: int) -> Links | None:
    """Return the links from `first_line` on, if every line is two bare names and, at a `width` of 3, a weight.

    >>> plain_links("# two links\\nb,a\\na,c\\n", 2, ",", 2).ends.tolist()
    [[0, 1], [1, 2]]
    """
    body = text.split("\n", first_line - 1)[-1].rstrip() + "\n"
    name = r"\w[\w./:-]*+" if separator == "," else r"\w[\w./:,-]*+"
    gap = r"[ \t]++" if separator == " " else separator
    weight = rf"{gap}(?:\d[\d.]*+|\{{\}})" if width == 3 else ""
    if not re.fullmatch(rf"(?:{name}{gap}{name}{weight} *+\n)++", body, re.ASCII):
        return None

    def names_in(chunk: re.Match[str]) -> list[str]:
        cells = chunk[0].replace(separator, " ").split()
        if weight:
            del cells[2::3]
        return cells

    chunks = re.finditer(rf"(?s:.{{1,{_CHARACTERS_PER_CHUNK}}})(?<=\n)|.*\n", body)
    return Links.of(itertools.chain.from_iterable(map(names_in, chunks)), itertools.count(first_line))
