"""Two searches for the shortest live path between two nodes, which touch little of a large network.

Both stop as soon as they know that no path is shorter than `at_most`.
"""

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
    """For each node, the serial number of the last search that was shut in with it."""


def guided_search(net: Net, search: Search, source: int, target: int, at_most: int) -> int:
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
        if estimate >= at_most:
            return at_most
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


def two_ended_search(net: Net, search: Search, source: int, target: int, at_most: int) -> int:
    """Breadth-first from both ends, a level at a time from whichever has the smaller frontier."""
    serial = _next_serial(search)
    marks, other_marks, queue, other_queue = search.marks[0], search.marks[1], search.stacks[0], search.stacks[1]
    marks[source] = other_marks[target] = serial
    queue[0], other_queue[0] = source, target
    head, tail, other_head, other_tail = 0, 1, 0, 1
    levels = 0
    while head < tail:
        levels += 1
        if levels >= at_most:
            return at_most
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
