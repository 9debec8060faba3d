"""Naming a family's smallest members that hold a number of endpoints."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from faultroute.graph.network import Network
from faultroute.support.errors import InputError
from faultroute.support.specs import Spec
from faultroute.support.user_code import blamed_on, is_user_module
from faultroute.topologies.building import FAMILIES, MAX_BUILT_NODES, built_members
from faultroute.topologies.contract import Member, Need


class Family:
    """A family that can name its members: by its ``fit``, or else by building them in turn."""

    def __init__(self, name: str) -> None:
        spec = Spec.parse(name)
        self.name, self._module = spec.text, FAMILIES.resolve(spec)
        if hasattr(self._module, "fit") and (spec.values or spec.options):
            raise InputError(f"{name}: give just the family, {spec.name}; its parameters are searched")
        self._unbuilt = map(counted, built_members(spec))
        self._built: list[Member] = []

    def members(self, need: Need) -> Iterator[Member]:
        """Yield the smallest members that meet `need`, with their hosts."""
        for member in self._shapes(need):
            if need.hosts and not member.hosts:
                spec = f"{member.spec},hosts={need.hosts}"
                member = replace(member, spec=spec, ports=member.ports + need.hosts, hosts=member.nodes * need.hosts)
            if (
                member.ports <= need.ports
                and member.endpoints >= need.endpoints
                and bool(member.hosts) == bool(need.hosts)
            ):
                yield member

    def next_size(self, member: Member, need: Need) -> Member | None:
        """Return the next larger member with as many hosts on a switch, as near to `member` in ports as can be."""
        larger = self.members(replace(need, endpoints=member.endpoints + 1))
        return min(larger, key=lambda each: (abs(each.ports - member.ports), each.endpoints, each.nodes), default=None)

    def _shapes(self, need: Need) -> Iterable[Member]:
        if hasattr(self._module, "fit"):
            with blamed_on(self._module.__file__ if is_user_module(self._module) else None):
                return list(self._module.fit(need))

        def holds(member: Member) -> bool:
            return member.hosts >= need.endpoints if member.hosts else member.nodes >= need.nodes

        while need.nodes <= MAX_BUILT_NODES and not (self._built and holds(self._built[-1])):
            try:
                self._built.append(next(self._unbuilt))
            except (InputError, StopIteration):
                if not self._built:
                    raise
                break  # The family ends here.
        return list(filter(holds, self._built))[:1]


def counted(network: Network) -> Member:
    """Count a network that has been built."""
    ports = network.degrees + np.bincount(network.hosts.nodes, minlength=network.node_count)
    return Member(network.name, network.node_count, network.link_count, int(ports.max()), len(network.hosts))
