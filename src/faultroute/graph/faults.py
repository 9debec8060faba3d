"""One set of faults, kept beside its network."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faultroute.graph.network import Network
from faultroute.support.arrays import Mask, read_only
from faultroute.support.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Faults:
    """The links and nodes of `network` that have failed. A dead node takes its links with it."""

    network: Network
    dead_links: Mask
    """The links that failed by themselves."""
    dead_nodes: Mask

    def __post_init__(self) -> None:
        for mask, length in (("dead_links", self.network.link_count), ("dead_nodes", self.network.node_count)):
            object.__setattr__(self, mask, read_only(np.array(getattr(self, mask), np.bool_)))
            if getattr(self, mask).shape != (length,):
                raise InputError(f"{mask} must have shape ({length},), got {getattr(self, mask).shape}")

    @classmethod
    def numbered(cls, network: Network, *, links: Iterable[int] = (), nodes: Iterable[int] = ()) -> "Faults":
        """Fail links and nodes by number."""
        dead_links, dead_nodes = np.zeros(network.link_count, np.bool_), np.zeros(network.node_count, np.bool_)
        for kind, mask, numbers in (("link", dead_links, list(links)), ("node", dead_nodes, list(nodes))):
            if outside := [number for number in numbers if not 0 <= number < len(mask)]:
                raise InputError(f"{network.name} has no {kind} number {outside[0]}")
            mask[numbers] = True
        return cls(network, dead_links, dead_nodes)

    @cached_property
    def live_nodes(self) -> Mask:
        return read_only(~self.dead_nodes)

    @cached_property
    def live_links(self) -> Mask:
        """The links that work: not failed, and with both ends alive."""
        if not self.dead_nodes.any():
            return read_only(~self.dead_links)
        return read_only(~self.dead_links & self.live_nodes[self.network.link_ends].all(axis=1))

    @cached_property
    def live_channels(self) -> Mask:
        return read_only(self.live_links[self.network.channel_links])

    def __or__(self, other: "Faults") -> "Faults":
        other = faults_of(self.network, other)
        return Faults(self.network, self.dead_links | other.dead_links, self.dead_nodes | other.dead_nodes)

    def __bool__(self) -> bool:
        return bool(self.dead_links.any() or self.dead_nodes.any())

    def __repr__(self) -> str:
        return f"<Faults in {self.network.name}: {self.dead_links.sum():,} links, {self.dead_nodes.sum():,} nodes>"

    def _repr_html_(self) -> str:
        from faultroute.views.notebook import network_html

        return network_html(self.network, self)


def faults_of(network: Network, faults: Faults | None) -> Faults:
    """Return a caller's `faults`, once they are known to belong to `network`; or no faults for None."""
    if faults is None:
        return Faults.numbered(network)
    if not isinstance(faults, Faults):
        raise InputError(f"faults must be one fault set, as from faultroute.fail(network, ...), got {faults!r}")
    if faults.network is network:
        return faults
    if not all(
        np.array_equal(getattr(network, name), getattr(faults.network, name)) for name in ("offsets", "reverse")
    ):
        raise InputError(f"these faults belong to {faults.network.name}, not to {network.name}")
    return Faults(network, faults.dead_links, faults.dead_nodes)
