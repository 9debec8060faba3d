"""Names short enough for a picture, and whose names matter most."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.studies.link_load import Hop
from faultroute.studies.route import Route

_MOST_FAULTS_NAMED = 20
_SHORT = 14
_LONGEST = 28
_WORDS = re.compile(r"[^\W_]+|.", re.DOTALL)


def printable(text: str) -> str:
    """Blank out control characters, which would break a label's line or an SVG file."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def short_names(labels: Sequence[str]) -> list[str]:
    """Drop the words that long labels all start or end with, and then the middle of any that is still too long.

    >>> short_names(["MF0;leaf-01:MQM9701/U1", "MF0;spine-01:MQM9701/U1", "MF0;spine-02:MQM9701/U1"])
    ['leaf-01', 'spine-01', 'spine-02']
    """
    names = [printable(label) for label in labels]
    if max(map(len, names)) > _SHORT:
        words = [_WORDS.findall(name) for name in names]
        start = _shared_start(words)
        end = _shared_start([each[::-1] for each in words])
        cores = ["".join(each[start : len(each) - end]) for each in words]
        names = cores if all(core.strip() for core in cores) else names
    half = _LONGEST // 2
    return [name if len(name) <= _LONGEST else f"{name[: half - 1]}…{name[-half:]}" for name in names]


def _shared_start(words: list[list[str]]) -> int:
    """Count the words and marks that all start with, unless they are only marks."""
    shared = list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)))
    return len(shared) if any(column[0].isalnum() for column in shared) else 0


def notable_nodes(faults: Faults, routes: Sequence[Route], cables: Sequence[Hop] = ()) -> list[int]:
    """List the nodes to name first, in case not all names fit."""
    network = faults.network
    return [
        *(node for route in routes for node in (route.nodes[0], route.target, route.nodes[-1])),
        *network.link_ends[network.channel_links[[cable.channel for cable in cables]]].ravel().tolist(),
        *(node for route in routes for node in route.nodes),
        *np.flatnonzero(faults.dead_nodes)[:_MOST_FAULTS_NAMED].tolist(),
    ]
