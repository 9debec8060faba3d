"""What an architect asks for, and the members of a family that could meet it."""

import math
from dataclasses import dataclass

from faultroute.graph.network import Network
from faultroute.studies.design.figures import capacity_ceiling, distance_floor
from faultroute.support.errors import InputError
from faultroute.support.limits import MAX_HOSTS
from faultroute.support.specs import Spec
from faultroute.topologies.building import build_topology
from faultroute.topologies.contract import Member, Need
from faultroute.topologies.fitting import Family, counted

MAX_PORTS = 1024


@dataclass(frozen=True)
class Request:
    endpoints: int
    ports: int
    direct: bool
    min_throughput: float
    switch_cost: float
    cable_cost: float

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("endpoints", self.endpoints, 2, MAX_HOSTS),
            ("ports", self.ports, 1, MAX_PORTS),
            ("the least throughput", self.min_throughput, 0, 1),
        ):
            if not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most:,}, got {value:,}")
        for name, cost in (("switch", self.switch_cost), ("cable", self.cable_cost)):
            if not 0 <= cost < math.inf:
                raise InputError(f"the {name} cost must be 0 or more, got {cost}")


@dataclass(frozen=True)
class Candidate:
    family: Family
    member: Member
    need: Need
    cost: float
    distance_floor: float
    throughput_ceiling: float

    @property
    def work(self) -> int:
        """Measuring takes one search over all links from each node."""
        return self.member.nodes * self.member.links

    def build(self) -> Network:
        """Build the network, and refuse it if it is not what its family counted."""
        network = build_topology(Spec.parse(self.member.spec))
        built = counted(network)
        for count in ("nodes", "links", "hosts", "ports"):
            stated, found = getattr(self.member, count), getattr(built, count)
            if stated != found:
                raise InputError(f"{self.member.spec} has {found:,} {count}, but its family's fit counts {stated:,}")
        return network


def candidates(family: Family, request: Request) -> list[Candidate]:
    """Return the members that fit, for every number of hosts on a switch, cheapest first."""
    found: dict[str, Candidate] = {}
    for hosts in [0] if request.direct else range(1, min(request.ports, request.endpoints) + 1):
        need = Need(request.endpoints, request.ports, hosts)
        for member in family.members(need):
            cost = member.nodes * request.switch_cost + member.links * request.cable_cost
            floor = distance_floor(member, hosts)
            # More hosts than needed on the same switches would only lower the throughput.
            switches = member.spec.removesuffix(f",hosts={hosts}")
            found.setdefault(switches, Candidate(family, member, need, cost, floor, capacity_ceiling(member, floor)))
    return sorted(found.values(), key=lambda each: (each.cost, each.member.nodes, each.member.endpoints))
