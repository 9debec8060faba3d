"""Files that would pass for an edge list, but mean something else by their first two columns."""

import itertools
import re
from dataclasses import replace

from faultroute.formats.rows import rows_of
from faultroute.formats.source import Source

_TUPLE_ENDS = re.compile(r"^(\([^()\n\"]*\)) (\([^()\n\"]*\))(?= |$)", re.MULTILINE)
_BIT = re.compile(r"[01](?:\.0*(?:e\+00)?)?")


def with_tuples_quoted(source: Source) -> Source:
    """Keep together the names that NetworkX writes for a grid's nodes, as in ``(0, 0) (1, 0) {}``."""
    return replace(source, text=_TUPLE_ENDS.sub(r'"\1" "\2"', source.text)) if ") (" in source.text else source


def refuse_matrix(source: Source) -> None:
    head = list(itertools.islice(rows_of(source), 3))
    is_bits = all(len(row.cells) > 2 and all(map(_BIT.fullmatch, row.cells)) for row in head)
    if head and is_bits and len(head[0].cells) == sum(1 for _ in rows_of(source)):
        raise source.error(head[0].line, "this looks like an adjacency matrix; list the two ends of each link instead")
