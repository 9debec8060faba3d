"""Splitting a dump of forwarding tables into one block of entries for each switch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from faultroute.fabric.tables import NO_ENTRY
from faultroute.graph.addresses import MAX_LID, Guids
from faultroute.support.arrays import Integers
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError
from faultroute.support.files import read_text

Bytes = NDArray[np.uint8]

_HEADING = re.compile(r"unicast\s+lids|dump_ucast_routes:|^\s*multicast\s+mlids", re.IGNORECASE)
_GUID = re.compile(r"(?:guid|switch)\s+0x([0-9a-f]{1,16})\b", re.IGNORECASE)
_SWITCH_LID = re.compile(r"switch\s+lid\s+(\d{1,5})\b", re.IGNORECASE)
_TOP_LID = re.compile(r"lids\s+\[\w+-(?:0x([0-9a-f]{1,4})|(\d{1,5}))\]", re.IGNORECASE)
_FOOTER = re.compile(r"\s*(\d{1,9})\s+(valid\s+)?lids\s+dumped", re.IGNORECASE)
_UNREACHABLE = re.compile(r"\s*0x[0-9a-f]+\s*:\s*unreachable", re.IGNORECASE)

_NO_ENTRY_HERE = -1
_SPACE, _TAB, _COLON, _HASH, _ZERO, _X, _NEWLINE = b" \t:#0x\n"
_LOWERCASE = 0x20
_PORT_GUID = np.frombuffer(b"portguid 0x", np.uint8)
_DIGITS = np.array([int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else 16 for code in range(256)])


@dataclass(frozen=True, eq=False)
class Block:
    """One switch's table as written. A number that the text does not give is 0."""

    path: Path
    line: int
    switch_guid: int
    switch_lid: int
    top_lid: int
    from_dump_tool: bool
    """Whether ibroute or dump_fts wrote it. They give the range of LIDs in hexadecimal, and OpenSM does not."""
    lines: Integers
    lids: Integers
    ports: Integers
    guids: Guids
    has_footer: bool
    valid_count: int | None
    """How many entries the footer says there are."""

    def at(self, entry: int | np.integer | None = None) -> str:
        """Name the place of an entry, or of the heading."""
        return f"{self.path}, line {self.line if entry is None else self.lines[entry]}"


def read_blocks(path: Path) -> Iterator[Block]:
    """Yield the unicast tables of a file. Prompts, titles and error messages between the entries are passed over."""
    content = read_text(path).encode() + b"\n"
    line_count = content.count(b"\n")
    starts, lids, ports = np.zeros((3, line_count + 1), np.int64)
    guids = np.zeros(line_count, np.uint64)
    _scan(np.frombuffer(content, np.uint8), starts, lids, ports, guids)
    is_entry = lids[:-1] != _NO_ENTRY_HERE
    others = {row: content[starts[row] : starts[row + 1]].decode() for row in np.flatnonzero(~is_entry).tolist()}
    headings = [row for row, text in others.items() if _HEADING.search(text) and not text.lstrip().startswith("#")]
    if headings and is_entry[: headings[0]].any():
        raise InputError(f"{path}, line {is_entry.argmax() + 1}: this entry comes before any 'Unicast lids' heading")
    for first, stop in zip(headings, [*headings[1:], line_count], strict=False):
        heading = others[first]
        if heading.lstrip().lower().startswith("multicast"):
            continue
        guid, switch_lid, top = _GUID.search(heading), _SWITCH_LID.search(heading), _TOP_LID.search(heading)
        if not guid:
            raise InputError(f"{path}, line {first + 1}: this heading names no switch; expected 'guid 0x...'")
        rows = first + np.flatnonzero(is_entry[first:stop])
        texts = {row: others[row] for row in (first + np.flatnonzero(~is_entry[first:stop])).tolist()}
        unfit = [
            row for row, text in texts.items() if text.lstrip()[:2].lower() == "0x" and not _UNREACHABLE.match(text)
        ]
        unfit += rows[(lids[rows] > MAX_LID) | (ports[rows] > NO_ENTRY)][:1].tolist()
        if unfit:
            found = content[starts[unfit[0]] : starts[unfit[0] + 1]].decode().strip()[:40]
            raise InputError(
                f"{path}, line {unfit[0] + 1}: expected a LID up to {MAX_LID:#x} and a port up to {NO_ENTRY}, "
                f"as in '0x001c 007', got {found!r}"
            )
        footer = next(filter(None, map(_FOOTER.match, texts.values())), None)
        yield Block(
            path=path,
            line=first + 1,
            switch_guid=int(guid[1], 16),
            switch_lid=int(switch_lid[1]) if switch_lid else 0,
            top_lid=(int(top[1], 16) if top[1] else int(top[2])) if top else 0,
            from_dump_tool=bool(top and top[1]),
            lines=rows + 1,
            lids=lids[rows],
            ports=ports[rows],
            guids=guids[rows],
            has_footer=footer is not None,
            valid_count=int(footer[1]) if footer and footer[2] else None,
        )


def _number(text: Bytes, start: int, base: int, most_digits: int) -> tuple[int, int]:
    """Return the number at `start`, and where it ends."""
    value, end = 0, start
    while _DIGITS[text[end]] < base and end - start < most_digits:
        value, end = value * base + _DIGITS[text[end]], end + 1
    return value, end


def _is_gap(byte: int) -> bool:
    return byte in (_SPACE, _TAB, _COLON)


def _after_gap(text: Bytes, position: int) -> int:
    while _is_gap(text[position]):
        position += 1
    return position


@kernel
def _scan(text: Bytes, starts: Integers, lids: Integers, ports: Integers, guids: Guids) -> None:
    """Read ``0x<lid> <port> ... portguid 0x<guid>`` from each line that has it. A large fabric has millions."""
    position = 0
    for row in range(len(guids)):
        lids[row] = _NO_ENTRY_HERE
        position = _after_gap(text, position)
        if text[position] == _ZERO and text[position + 1] | _LOWERCASE == _X:
            lid, lid_end = _number(text, position + 2, 16, 8)
            port_start = _after_gap(text, lid_end)
            port, end = _number(text, port_start, 10, 8)
            if position + 2 < lid_end < port_start < end and (_is_gap(text[end]) or text[end] in (_HASH, _NEWLINE)):
                lids[row], ports[row] = lid, port
        matched = 0
        while text[position] != _NEWLINE:
            if matched < len(_PORT_GUID):
                byte = _SPACE if text[position] == _TAB else text[position] | _LOWERCASE
                matched = matched + 1 if byte == _PORT_GUID[matched] else 0
                if matched == len(_PORT_GUID):
                    guids[row] = _number(text, position + 1, 16, 16)[0]
            position += 1
        position += 1
        starts[row + 1] = position
