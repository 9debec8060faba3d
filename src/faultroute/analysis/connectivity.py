"""The fewest nodes or links whose loss disconnects what is left of a network, exactly and with a witness."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from faultroute.analysis.fans import UNLIMITED, Fans
from faultroute.analysis.survivors import Survivors
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.graph.wiring import Wiring, wire_links
from faultroute.support.arrays import Integers
from faultroute.support.progress import Progress, silent

_SOURCES_PER_REPORT = 4096


@dataclass(frozen=True)
class Cut:
    members: tuple[int, ...]
    """The numbers of the nodes, or of the links. There are none if the network is already disconnected."""

    @property
    def size(self) -> int:
        return len(self.members)


def link_connectivity(faults: Faults, progress: Progress = silent) -> Cut:
    """Return a smallest set of live links whose loss disconnects the live nodes. Parallel links each count."""
    survivors = Survivors(faults)
    if len(survivors.nodes) < 2:
        return Cut(())
    network = survivors.network
    weakest = np.argmin(network.degrees, keepdims=True)
    size, side = int(network.degrees.min()), np.arange(network.node_count) == weakest
    fans = Fans(Wiring(network.offsets, network.neighbors, network.reverse), np.ones_like(network.neighbors))
    fans.restart(weakest, weakest, UNLIMITED)
    for sources in _shuffled(np.flatnonzero(~side), progress):
        size, side = fans.narrowest(sources, sources, UNLIMITED, size) or (size, side)
    first, second = side[network.link_ends.T]
    return Cut(tuple(survivors.links[first != second].tolist()))


def node_connectivity(faults: Faults, progress: Progress = silent) -> Cut:
    """Return a smallest set of live nodes whose loss disconnects the rest, or leaves only one."""
    survivors = Survivors(faults)
    if len(survivors.nodes) < 2:
        return Cut(())
    network = _without_parallel_links(survivors.network)
    node_count = network.node_count
    weakest = int(np.argmin(network.degrees))
    cut = np.sort(network.neighbors_of(weakest)).astype(np.int64)
    fans = _split_nodes(network)
    for near, candidates in _cases(network, weakest, progress):
        fans.restart(near + node_count, near, 1)
        for sources in candidates:
            if narrower := fans.narrowest(sources + node_count, sources, 1, len(cut)):
                entered, left = narrower[1].reshape(2, node_count)
                cut = np.flatnonzero(entered & ~left)
    return Cut(tuple(survivors.nodes[cut].tolist()))


def _cases(network: Network, pivot: int, progress: Progress) -> Iterator[tuple[Integers, Iterator[Integers]]]:
    """Yield nodes that lie in a smallest cut or on its near side, and nodes of which one lies on its far side.

    One of the cases is true. Either the cut spares `pivot`, or `pivot` has neighbors on both sides of it: Esfahanian
    and Hakimi, "On computing the connectivities of graphs and digraphs".
    """
    around = network.neighbors_of(pivot).astype(np.int64)
    near = np.append(around, pivot)
    yield near, _shuffled(np.delete(np.arange(network.node_count), near), progress)
    for position, first_spared in enumerate(around):
        near = np.append(network.neighbors_of(first_spared), around[: position + 1])
        yield near, _shuffled(np.setdiff1d(around, near), silent)


def _shuffled(nodes: Integers, progress: Progress) -> Iterator[Integers]:
    order = np.random.default_rng(0).permutation(nodes)
    for start in range(0, len(order), _SOURCES_PER_REPORT):
        yield order[start : start + _SOURCES_PER_REPORT]
        progress(min(start + _SOURCES_PER_REPORT, len(order)), len(order))


def _without_parallel_links(network: Network) -> Network:
    first, second = network.link_ends.T.astype(np.int64)
    pairs = np.sort(first * network.node_count + second)
    distinct = pairs[np.diff(pairs, prepend=-1) != 0]
    if len(distinct) == len(pairs):
        return network
    return Network.from_links(network.node_count, np.column_stack(np.divmod(distinct, network.node_count)))


def _split_nodes(network: Network) -> Fans:
    """Paths enter a node at vertex ``node`` and leave at ``node + node_count``; only the arc between can fill up."""
    count, nodes = network.node_count, np.arange(network.node_count)
    tails, heads = np.append(nodes, network.channel_nodes + count), np.append(nodes + count, network.neighbors)
    wiring = wire_links(2 * count, np.column_stack([tails, heads]))
    capacities = np.zeros_like(wiring.neighbors)
    capacities[wiring.offsets[count] :] = 2
    capacities[wiring.offsets[:count]], capacities[wiring.offsets[count:-1]] = 1, 0  # Each vertex's first arc.
    return Fans(wiring, capacities)
