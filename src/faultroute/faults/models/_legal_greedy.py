"""Legal fault sets for meshes of any size: nodes fail in random order, unless that would break a condition."""

from functools import cache

import numpy as np

from faultroute.faults.contract import Sampler
from faultroute.graph.network import Network
from faultroute.graph.partition import Partition, tolerated_faults
from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError

_TRIES = 100


def greedy_sampler(network: Network, partition: Partition) -> Sampler:
    first, second = partition.meshes[network.link_ends.T]
    inside = Network.from_links(network.node_count, network.link_ends[first == second])
    allowance = tolerated_faults(partition.side_lengths)

    def try_an_order(random: np.random.Generator, count: int, live: Mask) -> int:
        """Fail up to `count` nodes in `live`, and return how many did."""
        live.fill(True)
        visits, queue = np.full((2, len(live)), -1, np.int32)
        graph, order = (inside.offsets, inside.neighbors), random.permutation(len(live))
        return _fail(graph, partition.sides, allowance.copy(), order, count, live, visits, queue)

    @cache
    def check(count: int) -> None:
        # Always the same orders, so that whether a count is refused does not depend on the seed.
        random, live, most = np.random.default_rng(0), np.empty(network.node_count, np.bool_), 0
        for _ in range(_TRIES):
            most = max(most, try_an_order(random, count, live))
            if most == count:
                return
        raise InputError(
            f"mesh-legal found no legal set of {count:,} faults in {network.name} at depth {partition.depth}; "
            f"the largest in {_TRIES} tries had {most:,}"
        )

    def draw(random: np.random.Generator, count: int, live_links: Mask, live_nodes: Mask) -> None:
        for live in live_nodes:
            while try_an_order(random, count, live) < count:  # It ends, since `check` met an order that works.
                pass

    return Sampler(network.node_count, draw, "nodes", check)


def _has_detours(graph: tuple[Indices, Indices], lost: int, live: Mask, visits: Indices, queue: Indices) -> bool:
    """Say whether the live neighbors of `lost` reach each other without it."""
    offsets, neighbors = graph
    head = tail = 0
    visits[lost] = lost
    for channel in range(offsets[lost], offsets[lost + 1]):
        wanted = neighbors[channel]
        if not live[wanted]:
            continue
        if tail == 0:
            queue[0], visits[wanted], tail = wanted, lost, 1
        while visits[wanted] != lost:
            if head == tail:
                return False
            for onward in range(offsets[queue[head]], offsets[queue[head] + 1]):
                neighbor = neighbors[onward]
                if live[neighbor] and visits[neighbor] != lost:
                    queue[tail], visits[neighbor] = neighbor, lost
                    tail += 1
            head += 1
    return True


@kernel
def _fail(
    graph: tuple[Indices, Indices],
    sides: Indices,
    allowance: Integers,
    order: Integers,
    count: int,
    live: Mask,
    visits: Indices,
    queue: Indices,
) -> int:
    failed = 0
    for node in order:
        if failed == count:
            break
        allowed = True
        for side in sides[node]:
            allowed &= side < 0 or allowance[side] > 0
        if allowed and _has_detours(graph, node, live, visits, queue):
            live[node] = False
            failed += 1
            for side in sides[node]:
                if side >= 0:
                    allowance[side] -= 1
    return failed
