"""Two searches for the shortest live path between two nodes, which touch little of a large network."""

from typing import NamedTuple

import numpy as np

from faultroute.graph.distances import NO_PATH
from faultroute.graph.net import Net
from faultroute.graph.ruler import FAR
from faultroute.support.arrays import Indices, Integers
from faultroute.support.intrinsics import wide

_SERIAL_STEP = 2**25
"""More than any path's length, so that a search's marks exceed those of every search before it."""


class Search(NamedTuple):
    serial: Integers
    marks: Integers
    """``marks[end, node]`` is the search's serial number less the hops from that end. Nothing needs clearing."""
    stacks: Indices
    components: Integers
    """Numbers above the serial at which a fault set began stand for its components."""


def guided_search(net: Net, search: Search, source: int, target: int) -> int:
    """A*, with fault-free distance as the estimate.

    A hop adds 0, 1 or 2 to the estimated length of the whole path, so three stacks serve as the priority queue.
    """
    serial, marks = _next_serial(search), search.marks[0]
    estimate = net.distance(source, target)
    if estimate == FAR:
        return NO_PATH
    now, soon, later = search.stacks[0], search.stacks[1], search.stacks[2]
    now[0], marks[source] = source, serial
    now_size, soon_size, later_size = 1, 0, 0
    while now_size + soon_size + later_size:
        if not now_size:
            now, soon, later = soon, later, now
            now_size, soon_size, later_size = soon_size, later_size, 0
            estimate += 1
            continue
        now_size -= 1
        node = wide(now[np.uintp(now_size)])
        if node == target:
            return estimate
        mark = marks[np.uintp(node)] - 1
        for port in range(net.degree(node)):
            neighbor = net.neighbor(node, port)
            known = marks[np.uintp(neighbor)]
            improves = net.is_live(node, port) & (mark > known)
            marks[np.uintp(neighbor)] = mark if improves else known
            excess = serial - mark + net.distance(neighbor, target) - estimate
            now[np.uintp(now_size)] = soon[np.uintp(soon_size)] = later[np.uintp(later_size)] = neighbor
            now_size += improves & (excess == 0)
            soon_size += improves & (excess == 1)
            later_size += improves & (excess == 2)
    _number_component(net, search, source)
    return NO_PATH


def two_ended_search(net: Net, search: Search, source: int, target: int) -> int:
    """Breadth-first from both ends, a level at a time from whichever has the smaller frontier."""
    serial = _next_serial(search)
    marks, other_marks, queue, other_queue = search.marks[0], search.marks[1], search.stacks[0], search.stacks[1]
    marks[source] = other_marks[target] = serial
    queue[0], other_queue[0] = source, target
    head, tail, other_head, other_tail = 0, 1, 0, 1
    while head < tail:
        if tail - head > other_tail - other_head:
            marks, queue, head, tail, other_marks, other_queue, other_head, other_tail = (
                other_marks, other_queue, other_head, other_tail, marks, queue, head, tail
            )  # fmt: skip
        level_start, head = head, tail
        for position in range(level_start, head):
            node = wide(queue[position])
            for port in range(net.degree(node)):
                neighbor = net.neighbor(node, port)
                if net.is_live(node, port) and marks[neighbor] <= serial - _SERIAL_STEP:
                    marks[neighbor], queue[tail] = marks[node] - 1, neighbor
                    tail += 1
                    if other_marks[neighbor] > serial - _SERIAL_STEP:
                        return wide(serial - marks[neighbor] + serial - other_marks[neighbor])
    _number_component(net, search, wide(queue[0]))
    return NO_PATH


def number_all_components(net: Net, search: Search, link_ends: Indices) -> None:
    """Union-find. Each node points to a lower one, so a last pass in rising order finds every root."""
    serial, parents = _next_serial(search), search.stacks[0]
    for node in range(net.node_count()):
        parents[node] = node
    for link in range(len(net.live_links)):
        first = link_ends[link, 0]
        second = link_ends[link, 1] if net.live_links[link] else first
        while parents[np.uint32(first)] != parents[np.uint32(second)]:
            one, other = parents[np.uint32(first)], parents[np.uint32(second)]
            parents[np.uint32(first)] = parents[np.uint32(second)] = min(one, other)
            first, second = one, other
    for node in range(net.node_count()):
        parents[node] = parents[np.uint32(parents[node])]
        search.components[node] = serial - parents[node]


def _number_component(net: Net, search: Search, start: int) -> None:
    serial, stack = search.serial[0], search.stacks[0]
    search.components[start], stack[0], size = serial, start, 1
    while size:
        size -= 1
        node = wide(stack[size])
        for port in range(net.degree(node)):
            neighbor = net.neighbor(node, port)
            if net.is_live(node, port) and search.components[neighbor] != serial:
                search.components[neighbor], stack[size] = serial, neighbor
                size += 1


def _next_serial(search: Search) -> int:
    search.serial[0] += _SERIAL_STEP
    return wide(search.serial[0])
