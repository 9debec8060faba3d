"""What a network's cycles say about its place in a hypercube: odd ones rule it out, and squares tie links together."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from faultroute.analysis.embedding import impossible
from faultroute.graph.distances import hop_counts
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Integers
from faultroute.support.limits import check_table

_NODES_SHOWN = 12
_BYTES_PER_CORNER = 80


class Directions(NamedTuple):
    of_links: Indices
    """Links with the same number must flip the same bit."""
    clashes: Indices
    """Pairs of numbers that must flip different bits."""


def larger_side(network: Network) -> int:
    """Two-color a connected network and return the size of the larger color, or refuse it with an odd cycle."""
    hops = hop_counts(Faults.numbered(network), 0)
    level = network.link_ends[hops[network.link_ends[:, 0]] == hops[network.link_ends[:, 1]]]
    if not len(level):
        return int(np.bincount(hops % 2).max())
    left, right = ([node] for node in level[np.argmin(hops[level[:, 0]])])
    while left[-1] != right[-1]:
        for path in (left, right):
            neighbors = network.neighbors_of(path[-1])
            path.append(neighbors[np.argmin(hops[neighbors])])
    cycle = left[::-1] + right[:-1]
    shown = _names(network, cycle[:_NODES_SHOWN]) + (", ..." if len(cycle) > _NODES_SHOWN else "")
    raise impossible(network, f"it has an odd cycle, of {len(cycle):,} nodes: {shown}")


def link_directions(network: Network) -> Directions:
    """Opposite links of a square flip the same bit, and links that meet flip different ones; refuse a conflict."""
    first, second = _corners(network)
    ends = network.neighbors[first].astype(np.int64) * network.node_count + network.neighbors[second]
    order = np.argsort(ends, kind="stable")
    first, second, ends = first[order], second[order], ends[order]
    if len(triples := np.flatnonzero(ends[2:] == ends[:-2])):
        pair = _names(network, network.neighbors[[first[triples[0]], second[triples[0]]]].tolist(), " and ")
        shared = _names(network, network.channel_nodes[first[triples[0] :][:3]].tolist())
        raise impossible(network, f"{pair} have three neighbors in common ({shared}), and a cube allows two")
    square = np.flatnonzero(ends[1:] == ends[:-1])
    sides = network.channel_links[np.append(first[square], second[square])]
    opposite = network.channel_links[np.append(second[square + 1], first[square + 1])]
    ties = coo_array((np.ones(len(sides), np.bool_), (sides, opposite)), shape=(network.link_count,) * 2)
    directions = connected_components(ties, directed=False)[1]
    clashes = directions[network.channel_links[np.column_stack([first, second])]]
    if len(conflicts := np.flatnonzero(clashes[:, 0] == clashes[:, 1])):
        one, other = first[conflicts[0]], second[conflicts[0]]
        pair = _names(network, network.neighbors[[one, other]].tolist(), " and ")
        node = network.labels[network.channel_nodes[one]]
        raise impossible(network, f"a chain of squares makes the links from {node!r} to {pair} flip the same bit")
    return Directions(directions, clashes)


def _corners(network: Network) -> tuple[Integers, Integers]:
    """Return every two channels that leave one node, the one to the lower neighbor first."""
    degrees = network.degrees.astype(np.int64)
    check_table(f"embedding {network.name}", int((degrees * (degrees - 1) // 2).sum()) * _BYTES_PER_CORNER)
    channels, nodes = np.lexsort([network.neighbors, network.channel_nodes]), network.channel_nodes
    pairs = [np.empty((2, 0), np.int64)]
    for gap in range(1, degrees.max()):
        pairs.append(np.stack([channels[:-gap], channels[gap:]])[:, nodes[:-gap] == nodes[gap:]])
    first, second = np.concatenate(pairs, axis=1)
    return first, second


def _names(network: Network, nodes: list[int], separator: str = ", ") -> str:
    return separator.join(repr(network.labels[node]) for node in nodes)
