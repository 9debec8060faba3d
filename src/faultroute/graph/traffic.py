"""Who sends how much to whom."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from faultroute.graph.network import Network
from faultroute.support.arrays import Floats, Indices, Integers, read_only
from faultroute.support.errors import InputError

ALL_TO_ALL = "all-to-all"


class Pairs(NamedTuple):
    """Ordered pairs of endpoints, by their positions in `Network.endpoint_nodes`."""

    sources: Indices
    targets: Indices
    amounts: Floats


class Demand(NamedTuple):
    """Traffic as kernels take it: entries ``starts[target]`` to ``stops[target]`` are what one endpoint receives.

    Under all-to-all traffic all targets share the same entries, so each target is among its own senders.
    """

    starts: Integers
    stops: Integers
    nodes: Indices
    """The node at which each entry's traffic enters the network."""
    amounts: Floats
    senders: Integers
    """How many endpoints the entry stands for."""
    first_senders: Indices
    """One of those endpoints."""


@dataclass(frozen=True, eq=False, repr=False)
class Traffic:
    """Demand between the endpoints of `network`. ``Traffic(network)`` is one unit for every ordered pair."""

    network: Network
    name: str = ALL_TO_ALL
    listed: Pairs | None = None
    """Distinct pairs, sorted by target; None for all-to-all."""

    @classmethod
    def from_pairs(
        cls, network: Network, sources: ArrayLike, targets: ArrayLike, amounts: ArrayLike = 1, *, name: str = "traffic"
    ) -> "Traffic":
        """Make traffic from endpoint numbers. Repeated pairs add up; what an endpoint sends to itself is left out."""
        count = len(network.endpoint_nodes)
        senders, receivers, sizes = np.broadcast_arrays(sources, targets, np.asarray(amounts, np.float64))
        for ends in (senders, receivers):
            if ends.size and (ends.dtype.kind not in "iu" or ends.min() < 0 or ends.max() >= count):
                raise InputError(f"{name}: endpoints are whole numbers from 0 to {count - 1}")
        if not (np.isfinite(sizes) & (sizes >= 0)).all():
            raise InputError(f"{name}: amounts must be finite, and 0 or more")
        sent = (senders != receivers) & (sizes > 0)
        if not sent.any():
            raise InputError(f"{name}: no endpoint of {network.name} sends anything to another")
        keys, repeats = np.unique(
            receivers[sent].astype(np.int64) * count + senders[sent].astype(np.int64), return_inverse=True
        )
        totals = np.bincount(repeats, sizes[sent])
        pairs = Pairs(read_only(keys % count, np.int32), read_only(keys // count, np.int32), read_only(totals))
        return cls(network, name, pairs)

    @property
    def endpoint_count(self) -> int:
        return len(self.network.endpoint_nodes)

    @property
    def pair_count(self) -> int:
        return self.endpoint_count * (self.endpoint_count - 1) if self.listed is None else len(self.listed.sources)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether some pair sends other than one unit, so that a load is not a count of routes."""
        return self.listed is not None and bool((self.listed.amounts != 1).any())

    def unweighted(self) -> "Traffic":
        """Return the same pairs with one unit each."""
        if self.listed is None or not self.is_weighted:
            return self
        return Traffic(self.network, self.name, self.listed._replace(amounts=np.ones(self.pair_count)))

    def chunks(self, size: int) -> Iterator[Pairs]:
        """Yield every pair once, `size` at a time, sorted by target."""
        for start in range(0, self.pair_count, size):
            yield self.pairs(start, start + size)

    def pairs(self, start: int, stop: int) -> Pairs:
        """Return a slice of the pairs, which are sorted by target."""
        if self.listed is not None:
            return Pairs(*(np.array(column[start:stop]) for column in self.listed))
        targets, others = np.divmod(np.arange(start, min(stop, self.pair_count)), self.endpoint_count - 1)
        return Pairs((others + (others >= targets)).astype(np.int32), targets.astype(np.int32), np.ones(len(targets)))

    def demand_on(self, target: int) -> Floats:
        """Return the amount that enters at each node, bound for the endpoint `target`."""
        demand = self.demand
        entries = slice(demand.starts[target], demand.stops[target])
        amounts = np.zeros(self.network.node_count)
        np.add.at(amounts, demand.nodes[entries], demand.amounts[entries])
        if self.listed is None:
            amounts[self.network.endpoint_nodes[target]] -= 1
        return amounts

    @cached_property
    def demand(self) -> Demand:
        count, endpoint_nodes = self.endpoint_count, self.network.endpoint_nodes
        if self.listed is None:
            nodes, first_senders, senders = np.unique(endpoint_nodes, return_index=True, return_counts=True)
            starts, stops, amounts = np.zeros(count), np.full(count, len(nodes)), senders.astype(np.float64)
        else:
            first_senders, targets, amounts = self.listed
            bounds = np.searchsorted(targets, np.arange(count + 1))
            starts, stops, nodes, senders = (
                bounds[:-1],
                bounds[1:],
                endpoint_nodes[first_senders],
                np.ones(len(targets)),
            )
        return Demand(
            read_only(starts, np.int64),
            read_only(stops, np.int64),
            read_only(nodes, np.int32),
            read_only(amounts, np.float64),
            read_only(senders, np.int64),
            read_only(first_senders, np.int32),
        )

    def __repr__(self) -> str:
        return f"<Traffic {self.name} on {self.network.name}: {self.pair_count:,} pairs>"


def traffic_of(network: Network, traffic: Traffic | None) -> Traffic:
    """Return a caller's `traffic`, once it is known to belong to `network`; or all-to-all for None."""
    if traffic is None:
        return Traffic(network)
    if traffic.network is network:
        return traffic
    if not all(
        np.array_equal(getattr(network, name), getattr(traffic.network, name))
        for name in ("endpoint_nodes", "endpoint_hosts")
    ):
        raise InputError(f"this traffic runs between the endpoints of {traffic.network.name}, not of {network.name}")
    return Traffic(network, traffic.name, traffic.listed)
