"""Legal fault sets for meshes of any size: nodes fail in random order, unless that would break a condition."""

import numpy as np

from faultroute.faults.contract import Draw
from faultroute.graph.network import Network
from faultroute.graph.partition import Partition, tolerated_faults
from faultroute.support.arrays import Indices, Integers, Mask
from faultroute.support.compiling import kernel
from faultroute.support.errors import InputError

_PASSES = 100


def greedy_draw(network: Network, partition: Partition) -> Draw:
    first, second = partition.meshes[network.link_ends.T]
    inside = Network.from_links(network.node_count, network.link_ends[first == second])
    allowance = tolerated_faults(partition.side_lengths)

    def draw(random: np.random.Generator, count: int, live_links: Mask, live_nodes: Mask) -> None:
        queue = np.empty(network.node_count, np.int32)
        for live in live_nodes:
            most = 0
            for _ in range(_PASSES):
                live.fill(True)
                order, visits = random.permutation(len(live)), np.full(len(live), -1, np.int32)
                graph = inside.offsets, inside.neighbors
                most = max(most, _fail(graph, partition.sides, allowance.copy(), order, count, live, visits, queue))
                if most == count:
                    break
            else:
                raise InputError(
                    f"mesh-legal found no legal set of {count:,} faults in {network.name} at depth {partition.depth}; "
                    f"the largest in {_PASSES} tries had {most:,}"
                )

    return draw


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
