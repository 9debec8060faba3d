"""What an InfiniBand dump says, line by line, checked against itself.

Every dump lists each cable from both ends. That redundancy is what gives a truncated or damaged one away.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from faultroute.formats.source import Source
from faultroute.graph.addresses import LANE_RATES, MAX_LID, MAX_LMC, MAX_PORT
from faultroute.support.errors import InputError

_TOOL_ERRORS = ("ibwarn:", "iberror:", "ibpanic:", "bad status", "timed out")
_SPEEDS_BY_GIGABITS = {
    "2": "SDR", "5": "DDR", "10": "QDR", "14": "FDR", "25": "EDR",
    "50": "HDR", "53": "HDR", "100": "NDR", "106": "NDR", "200": "XDR", "212": "XDR",
}  # fmt: skip


def speed_named(text: str) -> str:
    """Name a speed that is given as one lane's signaling rate.

    >>> speed_named("25.78125 Gbps"), speed_named("10.0 Gbps (FDR10)"), speed_named("??")
    ('EDR', 'FDR10', '')
    """
    return "FDR10" if "FDR10" in text else _SPEEDS_BY_GIGABITS.get(re.split("[. ]", text.strip())[0], "")


class End(NamedTuple):
    """One port of a device."""

    device: str
    port: int


class Grade(NamedTuple):
    width: int = 0
    speed: str = ""

    def __str__(self) -> str:
        return f"{self.width}x{self.speed}"


class Address(NamedTuple):
    guid: int = 0
    lid: int = 0
    lmc: int = 0


class Sighting(NamedTuple):
    """A cable, as seen from one end."""

    line: int
    peer: End
    grade: Grade


@dataclass
class Device:
    """A switch or an adapter."""

    line: int
    is_switch: bool
    name: str
    guid: int = 0
    port_count: int = 0
    """As declared, if it is."""
    highest_port: int = 0
    """The highest that the dump lists, cabled or not."""


@dataclass
class Survey:
    source: Source
    devices: dict[str, Device] = field(default_factory=dict)
    """The devices that have lines of their own."""
    mentioned: dict[str, Device] = field(default_factory=dict)
    """Devices as their peers describe them."""
    addresses: dict[End, Address] = field(default_factory=dict)
    """A switch has one address, on port 0."""
    sightings: dict[End, Sighting] = field(default_factory=dict)
    _doubts: dict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))

    def add_address(self, line: int, end: End, address: Address) -> None:
        """Note what a line says about a port's address. Parts that it does not give are 0."""
        if address.lid > MAX_LID or address.lmc > MAX_LMC or address.guid >= 2**64:
            self.doubt("range", line, "the address is outside InfiniBand's range, and is read as unknown")
            return
        known = self.addresses.setdefault(end, address)
        if known != address:
            for part, old, new in zip(("GUID {:#x}", "LID {}", "LMC {}"), known, address, strict=True):
                if old and new and old != new:
                    self.doubt("address", line, f"{part.format(new)} contradicts the earlier {part.format(old)}")
            self.addresses[end] = Address(*(old or new for old, new in zip(known, address, strict=True)))

    def add_cable(self, line: int, end: End, peer: End, grade: Grade) -> None:
        earlier = self.sightings.setdefault(end, Sighting(line, peer, grade))
        if earlier.peer != peer:
            raise self.source.error(line, f"{self._port(end)} already has another cable, on line {earlier.line}")
        if end == peer:
            raise self.source.error(line, f"{self._port(end)} is cabled to itself")

    def skip(self, line: int, text: str) -> None:
        """Pass over a line that is not data, such as a shell prompt or a progress message."""
        if not text.startswith("#") and any(sign in text for sign in _TOOL_ERRORS):
            self.doubt("error", line, "the tool reported an error, so part of the fabric may be missing")

    def doubt(self, kind: str, line: int, problem: str) -> None:
        self._doubts[kind].append((line, problem))

    def report_doubts(self) -> None:
        for doubts in map(sorted, self._doubts.values()):
            self.source.warn([line for line, _ in doubts], doubts[0][1])

    def cables(self) -> dict[End, Sighting]:
        """Return every cable from both its ends, which then agree on its grade."""
        if not self.devices:
            raise InputError(f"{self.source.name} describes no InfiniBand switch or adapter")
        cables: dict[End, Sighting] = {}
        for end, (line, peer, grade) in self.sightings.items():
            if end in cables:
                continue
            self._check_port(line, end)
            self._check_port(line, peer)
            back = self.sightings.get(peer) or cables.get(peer)
            if back is None:
                missing = f"{self._port(peer)} does not list this cable, which is kept; is the file cut short?"
                self.doubt("one end", line, missing)
            elif back.peer != end:
                problem = f"this cable leads to {self._port(peer)}, but line {back.line} gives that port another"
                raise self.source.error(line, problem)
            elif back.grade != grade:
                grade = self._slower(line, grade, back)
            cables[end], cables[peer] = Sighting(line, peer, grade), Sighting(line, end, grade)
        return cables

    def _check_port(self, line: int, end: End) -> None:
        if end.device not in self.devices:
            device = self.mentioned[end.device]
            if device.is_switch:
                raise self.source.error(line, f"the file never describes {self._name(end.device)}; is it cut short?")
            self.devices[end.device] = device  # An adapter's switch says all that matters about it.
        device = self.devices[end.device]
        device.highest_port = max(device.highest_port, end.port)
        highest = min(device.port_count or MAX_PORT, MAX_PORT)
        if not 1 <= end.port <= highest:
            raise self.source.error(line, f"{self._port(end)} does not exist; its ports are 1 to {highest}")

    def _slower(self, line: int, grade: Grade, back: Sighting) -> Grade:
        widths = {grade.width, back.grade.width} - {0}
        speeds = {grade.speed, back.grade.speed} - {""}
        if len(widths) > 1 or len(speeds) > 1:
            self.doubt("grade", line, f"this {grade} cable is {back.grade} on line {back.line}; the slower is taken")
        return Grade(min(widths, default=0), min(sorted(speeds), key=lambda each: LANE_RATES.get(each, 0), default=""))

    def _name(self, key: str) -> str:
        device = self.devices.get(key) or self.mentioned.get(key)
        return f"{device.name!r} ({key})" if device and device.name not in ("", key) else repr(key)

    def _port(self, end: End) -> str:
        return f"port {end.port} of {self._name(end.device)}"
