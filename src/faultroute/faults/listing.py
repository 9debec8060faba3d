"""Reading a file that names a failed node or link on each row."""

import csv
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from faultroute.formats.rows import SEPARATORS, row_lines, split_row
from faultroute.formats.source import Source
from faultroute.graph.faults import Faults
from faultroute.graph.labels import ComputedLabels
from faultroute.graph.naming import find_links, find_node, matches
from faultroute.graph.network import Network
from faultroute.support.errors import InputError

Names = tuple[str, ...]

_HEADINGS = {"node", "nodes", "switch", "switches", "link", "links", "source", "target", "from", "to", "name", "label"}


def read_fault_file(network: Network, path: Path) -> Faults:
    """Fail the node, or every link between the two nodes, on each row. A row that is itself a label is that node."""
    source = Source.read(path)
    find_label = _label_finder(network)
    rows = [(line, _readings(text)) for line, text in row_lines(source)]
    if not rows:
        source.warn([1], "the file names no faults")
    nodes, links = [], []
    for line, readings in rows[_heading_rows(rows, find_label) :]:
        try:
            names = _choose(network, readings, find_label)
            ends = [number if (number := find_label(name)) is not None else find_node(network, name) for name in names]
            if len(ends) == 1:
                nodes.append(ends[0])
            else:
                links += find_links(network, *ends)
        except InputError as error:
            raise source.error(line, str(error)) from error
    return Faults.numbered(network, links=links, nodes=nodes)


def _label_finder(network: Network) -> Callable[[str], int | None]:
    if isinstance(network.labels, ComputedLabels):
        return network.labels.find
    return {label: node for node, label in enumerate(network.labels)}.get


def _readings(text: str) -> list[Names]:
    """Return each way to read a row as one name or two. Labels may hold separators, so only the network can choose."""
    text = text.strip()
    readings: list[Names] = [(text,), (text.strip(",; \t"),)]
    for separator in SEPARATORS:
        with suppress(csv.Error):
            cells = split_row(text, separator)
            readings.append(cells)
            cuts = range(1, len(cells))
            readings += [(separator.join(cells[:cut]), separator.join(cells[cut:])) for cut in cuts]
        cuts = [position for position, mark in enumerate(text) if mark == separator and '"' not in text]
        readings += [(text[:cut].strip(), text[cut + 1 :].strip()) for cut in cuts]
    return [names for names in dict.fromkeys(readings) if len(names) in (1, 2) and all(names)]


def _heading_rows(rows: list[tuple[int, list[Names]]], find_label: Callable[[str], int | None]) -> int:
    """Count the rows down to a header such as ``source,target``, if one comes before any label."""
    for position, (_, readings) in enumerate(rows):
        if any(find_label(name) is not None for names in readings for name in names):
            break
        if any(_HEADINGS.issuperset(map(str.lower, names)) for names in readings):
            return position + 1
    return 0


def _choose(network: Network, readings: list[Names], find_label: Callable[[str], int | None]) -> Names:
    """Prefer whole labels to parts of them, and one name to two."""
    for is_known in (lambda name: find_label(name) is not None, lambda name: bool(matches(network, name))):
        fitting = [names for names in readings if all(map(is_known, names))]
        if single := [names for names in fitting if len(names) == 1]:
            return single[0]
        meanings = {tuple(tuple(matches(network, name)) for name in names) for names in fitting} if fitting[1:] else ()
        if len(meanings) > 1:
            choices = " or ".join(f"{first!r} to {second!r}" for first, second in fitting)
            raise InputError(f"this could be {choices}; put each name in double quotes")
        if fitting:
            return fitting[0]
    # Nothing fits. Return the reading that comes closest, so that the error names the part that is wrong.
    return max(readings, key=lambda names: sum(bool(matches(network, name)) for name in names))
