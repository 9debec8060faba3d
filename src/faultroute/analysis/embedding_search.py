"""The backtracking search for hypercube addresses. The problem is NP-complete, so the search has a budget.

Nodes are placed in breadth-first order, each one bit from the neighbor that reached it, lowest dimension first.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from faultroute.analysis.embedding import fewest_dimensions, impossible
from faultroute.analysis.embedding_obstacles import larger_side, link_directions
from faultroute.graph.distances import components
from faultroute.graph.faults import Faults
from faultroute.graph.geometry import MAX_CUBE_DIMENSION
from faultroute.graph.network import Network
from faultroute.support.arrays import Integers
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError
from faultroute.support.progress import Progress

_FOUND, _GAVE_UP, _TOO_SMALL, _IMPOSSIBLE = range(4)
_NONE = -1


class Addresses(NamedTuple):
    dimension: int
    of_nodes: Integers
    minimal: bool


class _Plan(NamedTuple):
    """The constraints on each turn of the search. All entries are turns, and name earlier ones."""

    parents: Integers
    leaders: Integers
    """The first turn that must flip the same bit as this one."""
    neighbor_offsets: Integers
    neighbors: Integers
    rival_offsets: Integers
    rivals: Integers
    """The turns that must flip another bit."""


def search_addresses(network: Network, budget: int, progress: Progress) -> Addresses:
    """Embed each component in a subcube of its own."""
    found = [(nodes, _search(part, budget, progress)) for nodes, part in _parts(network)]
    addresses, taken = np.empty(network.node_count, np.int64), 0
    for nodes, part in sorted(found, key=lambda each: -each[1].dimension):
        if taken >> MAX_CUBE_DIMENSION:
            raise InputError(f"the parts of {network.name} take more than {MAX_CUBE_DIMENSION} dimensions, the limit")
        addresses[nodes] = part.of_nodes + taken
        taken += 2**part.dimension
    dimension = (taken - 1).bit_length()
    return Addresses(dimension, addresses, any(part.minimal and part.dimension == dimension for _, part in found))


def _parts(network: Network) -> Iterator[tuple[Integers, Network]]:
    numbers = components(Faults.numbered(network))
    if not numbers.any():
        yield np.arange(network.node_count), network
        return
    node_starts, nodes = _grouped(numbers, np.arange(network.node_count), numbers.max() + 1)
    link_starts, ends = _grouped(numbers[network.link_ends[:, 0]], network.link_ends, numbers.max() + 1)
    for members, links in zip(np.split(nodes, node_starts[1:-1]), np.split(ends, link_starts[1:-1]), strict=True):
        part = Network.from_links(len(members), np.searchsorted(members, links), name=network.name)
        yield members, replace(part, labels=[network.labels[node] for node in members])


def _search(network: Network, budget: int, progress: Progress) -> Addresses:
    node_count = network.node_count
    if node_count <= 2:
        return Addresses(node_count - 1, np.arange(node_count), minimal=True)
    fewest = max(fewest_dimensions(network), (2 * larger_side(network) - 1).bit_length())
    if fewest > MAX_CUBE_DIMENSION:
        raise InputError(f"{network.name} would take {fewest:,} dimensions or more; the limit is {MAX_CUBE_DIMENSION}")
    turns, plan = _plan(network)
    addresses, bits, used, chain = np.zeros((4, node_count), np.int64)
    dimensions = range(fewest, min(MAX_CUBE_DIMENSION, node_count - 1) + 1)
    minimal = True
    for tried, dimension in enumerate(dimensions, start=1):
        buckets = np.full(2 * node_count + 1, _NONE)
        outcome = _place(plan, dimension, budget, addresses, bits, used, buckets, chain)
        if outcome == _FOUND:
            return Addresses(int(addresses.max()).bit_length(), addresses[turns], minimal)
        if outcome == _IMPOSSIBLE:
            raise impossible(network, "a complete search found no addresses in any dimension")
        minimal = outcome == _TOO_SMALL
        progress(tried, len(dimensions))
    if minimal:
        raise InputError(f"{network.name} fits in no hypercube of up to {MAX_CUBE_DIMENSION} dimensions, the limit")
    raise InputError(
        f"the search gave up on placing {network.name} in a hypercube, after {budget:,} steps back in each dimension "
        f"from {dimensions[0]} to {dimensions[-1]}; it may still fit, and embed takes a larger budget"
    )


def _plan(network: Network) -> tuple[Integers, _Plan]:
    """Return each node's turn, and the plan."""
    count, directions = network.node_count, link_directions(network)
    graph = csr_array((np.ones(len(network.neighbors)), network.neighbors, network.offsets)).sorted_indices()
    turns = np.argsort(breadth_first_order(graph, 0, return_predecessors=False))
    earlier, later = np.sort(turns[network.link_ends]).T
    by_turn = np.lexsort([earlier, later])
    tree_links = by_turn[np.searchsorted(later[by_turn], np.arange(1, count))]
    first_turns = np.full(network.link_count, count)
    np.minimum.at(first_turns, directions.of_links[tree_links], np.arange(1, count))
    rival, leader = np.sort(first_turns[directions.clashes]).T
    leader, rival = np.divmod(np.unique((leader * count + rival)[leader < count]), count)
    parents = np.append(_NONE, earlier[tree_links])
    leaders = np.append(_NONE, first_turns[directions.of_links[tree_links]])
    return turns, _Plan(parents, leaders, *_grouped(later, earlier, count), *_grouped(leader, rival, count))


def _grouped(keys: np.ndarray, values: np.ndarray, key_count: int) -> tuple[Integers, Integers]:
    """Sort `values` by key, and return where each key starts as well."""
    return np.append(0, np.cumsum(np.bincount(keys, minlength=key_count))), values[np.argsort(keys, kind="stable")]


def _fits(plan: _Plan, turn: int, addresses: Integers, bits: Integers, buckets: Integers, chain: Integers) -> bool:
    for position in range(plan.rival_offsets[turn], plan.rival_offsets[turn + 1]):
        if bits[plan.rivals[position]] == bits[turn]:
            return False
    for position in range(plan.neighbor_offsets[turn], plan.neighbor_offsets[turn + 1]):
        difference = addresses[turn] ^ addresses[plan.neighbors[position]]
        if difference & (difference - 1):
            return False
    other = buckets[addresses[turn] % len(buckets)]
    while other != _NONE and addresses[other] != addresses[turn]:
        other = chain[other]
    return bool(other == _NONE)


@kernel
def _place(
    plan: _Plan,
    dimension: int,
    budget: int,
    addresses: Integers,
    bits: Integers,
    used: Integers,
    buckets: Integers,
    chain: Integers,
) -> int:
    """Fill `addresses` by turn. `buckets` and `chain` are a hash table of the addresses taken."""
    buckets[0], chain[0] = 0, _NONE
    turn, bits[1], cramped = 1, _NONE, False
    while True:
        # Unused dimensions are all alike, so only the first of them is tried.
        lowest, highest = bits[turn] + 1, min(used[turn - 1], dimension - 1)
        if plan.leaders[turn] == turn:
            cramped |= used[turn - 1] == dimension
        else:
            lowest, highest = max(lowest, bits[plan.leaders[turn]]), bits[plan.leaders[turn]]
        for bit in range(lowest, highest + 1):
            bits[turn], addresses[turn] = bit, addresses[plan.parents[turn]] ^ (1 << bit)
            if _fits(plan, turn, addresses, bits, buckets, chain):
                bucket = addresses[turn] % len(buckets)
                chain[turn], buckets[bucket] = buckets[bucket], turn
                used[turn] = max(used[turn - 1], bit + 1)
                turn += 1
                if turn == len(addresses):
                    return _FOUND
                bits[turn] = _NONE
                break
        else:
            turn -= 1
            budget -= 1
            if turn == 0:
                return _TOO_SMALL if cramped else _IMPOSSIBLE
            if budget < 0:
                return _GAVE_UP
            buckets[addresses[turn] % len(buckets)] = chain[turn]
