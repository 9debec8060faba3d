"""A family's growth sequence: the one that it declares, or else the one found by building its members."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.support.arrays import Floats, Integers
from faultroute.support.errors import InputError
from faultroute.support.specs import Spec
from faultroute.support.user_code import blamed_on, is_user_module
from faultroute.topologies.building import FAMILIES, MAX_BUILT_NODES, built_members
from faultroute.topologies.contract import Growth


@dataclass(frozen=True)
class Stretch:
    """Members in a row. The first serves the requests above `start`, and each other those above the one before."""

    start: float
    nodes: Floats
    diameter_plus_degree: Floats
    distinct_degrees: Integers


@dataclass(frozen=True)
class GrowthSequence:
    spec: Spec
    family: ModuleType

    @classmethod
    def of(cls, family: str, up_to: int) -> "GrowthSequence":
        spec = Spec.parse(family)
        sequence = cls(spec, FAMILIES.resolve(spec))
        if sequence.is_declared:
            spec.bind(sequence.family.growth)
        elif up_to > MAX_BUILT_NODES:
            raise InputError(
                f"{family} has no growth function, so each member must be built, and the limit for that is "
                f"{MAX_BUILT_NODES:,} nodes; got {up_to:,}"
            )
        return sequence

    @property
    def is_declared(self) -> bool:
        return hasattr(self.family, "growth")

    @property
    def size_ratio(self) -> float | None:
        """The limit of each size over the next, if the family states one."""
        stated: Callable[..., float] | None = getattr(self.family, "size_ratio", None)
        ratio = stated(**self.spec.bind(stated)) if stated else getattr(self.family, "SIZE_RATIO", None)
        if ratio is not None and not 0 <= ratio <= 1:
            raise InputError(f"{self.spec.text}: the ratio of a size to the next must be from 0 to 1, got {ratio}")
        return ratio

    def stretches(self, up_to: int) -> Iterator[Stretch]:
        """Yield the members of more than one node, until one holds `up_to`."""
        reached = 1.0
        with blamed_on(self.family.__file__ if is_user_module(self.family) else None):
            growths = self.family.growth(**self.spec.bind(self.family.growth)) if self.is_declared else self._built()
            for growth in growths:
                nodes, diameter, degree, distinct = self._columns(growth)
                if reached == 1 and nodes[0] == 1:
                    nodes, diameter, degree, distinct = nodes[1:], diameter[1:], degree[1:], distinct[1:]
                    if not len(nodes):
                        continue
                if nodes[0] <= reached or (nodes[1:] <= nodes[:-1]).any():
                    raise InputError(f"the sizes that growth yields in {self.spec.name} must rise")
                yield Stretch(reached, nodes, diameter + degree, distinct)
                reached = nodes[-1]
                if reached >= up_to:
                    return
        raise InputError(f"{self.spec.text} ends at {reached:,.0f} nodes, short of {up_to:,}")

    def _columns(self, growth: Any) -> tuple[Floats, Floats, Floats, Integers]:
        """Return the fields of `growth` as arrays of one length."""
        with suppress(TypeError, ValueError):
            *counts, types = Growth(*growth)
            nodes, diameter, degree, distinct = np.broadcast_arrays(
                *(np.array(each, float, ndmin=1) for each in counts), np.array(types, np.int64, ndmin=1)
            )
            if nodes.ndim == 1 and 1 <= distinct.min() <= distinct.max() <= nodes[-1]:
                return nodes, diameter, degree, distinct
        raise InputError(
            f"growth in {self.spec.name} must yield faultroute.Growth, of numbers or equally long arrays and with "
            f"from 1 to nodes distinct degrees; got {growth!r}"
        )

    def _built(self) -> Iterator[Growth]:
        from faultroute.analysis.distance_statistics import distance_statistics  # Only this path needs Numba.

        for network in built_members(self.spec):
            distances, nodes = distance_statistics(Faults.numbered(network)), network.node_count
            if distances.pairs < nodes * (nodes - 1):
                raise InputError(f"{network.name} is not connected, so it has no diameter")
            yield Growth(nodes, distances.diameter or 0, int(network.degrees.max()), len(np.unique(network.degrees)))
