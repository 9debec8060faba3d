"""Choosing the format of a network file, and reading it.

A format is one module in `codecs`, with:

- ``SUFFIXES``, the endings of its files' names;
- ``SIGNATURE``, a pattern that only its files match, or None;
- ``read(source) -> Network``;
- if it can be written, ``write(network) -> str`` and ``HOLDS``, the `Feature` values that survive.
"""

import re
from pathlib import Path
from types import ModuleType

from faultroute.formats.source import Source
from faultroute.graph.network import Network
from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError

FORMATS = Catalog("format", "faultroute.formats.codecs", aliases={"csv": "edgelist", "tsv": "edgelist", "gv": "dot"})

_FORWARDING_TABLE = re.compile(r"^Unicast lids ", re.MULTILINE)
_HEAD_LENGTHS = (2**12, 2**20)  # Most files tell at once, but comments or error messages can come first.


def read_network(path: Path, format: str | None = None) -> Network:
    codec = FORMATS.load(format) if format else None
    source = Source.read(path)
    if not source.text.strip():
        raise InputError(f"{source.name} is empty")
    network: Network = (codec or _recognized(source) or codec_named_by(path) or FORMATS.load("edgelist")).read(source)
    return network.renamed(path.name if str(path) != "-" else source.name)


def codec_named_by(path: Path) -> ModuleType | None:
    """Return the format that a file's name ends in, with or without ``.gz``."""
    name = path.name.lower().removesuffix(".gz")
    return next((codec for codec in map(FORMATS.load, FORMATS.names()) if name.endswith(codec.SUFFIXES)), None)


def _recognized(source: Source) -> ModuleType | None:
    """Return the format whose signature comes first in the text."""
    codecs = [codec for codec in map(FORMATS.load, FORMATS.names()) if codec.SIGNATURE]
    for length in _HEAD_LENGTHS:
        starts = {codec: found.start() for codec in codecs if (found := codec.SIGNATURE.search(source.text, 0, length))}
        if starts:
            return min(starts, key=starts.__getitem__)
        if _FORWARDING_TABLE.search(source.text, 0, length):
            raise InputError(f"{source.name} holds forwarding tables, not a network")
    return None
