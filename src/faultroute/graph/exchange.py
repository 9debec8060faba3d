"""Conversion to and from NetworkX graphs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from faultroute.graph.attributes import node_attributes, with_node_attributes
from faultroute.graph.labels import told_apart
from faultroute.graph.network import Network
from faultroute.support.limits import check_size

if TYPE_CHECKING:
    import networkx as nx


def from_networkx(graph: nx.Graph, *, name: str | None = None) -> Network:
    """Keep the order of the nodes, and that of each node's neighbors as its ports."""
    name = name or str(graph.name) or "network"
    check_size(name, nodes=len(graph))
    numbers = {node: number for number, node in enumerate(graph)}
    labels = told_apart([str(node) for node in graph], [str(number) for number in numbers.values()])
    if graph.is_directed():
        arcs = [(numbers[tail], numbers[head]) for tail, head in graph.edges() if tail != head]
        network = Network.from_links(len(numbers), links_of_arcs(arcs), labels=labels, name=name)
    else:
        ports = [
            [
                numbers[other]
                for other in graph[node]
                if other != node
                for _ in range(graph.number_of_edges(node, other))
            ]
            for node in graph
        ]
        network = Network.from_ports(ports, labels=labels, name=name)
    return with_node_attributes(network, [attributes for _, attributes in graph.nodes(data=True)])


def to_networkx(network: Network) -> nx.MultiGraph:
    import networkx as nx

    labels = list(network.labels)
    graph = nx.MultiGraph(name=network.name)
    graph.add_nodes_from(zip(labels, node_attributes(network), strict=True))
    graph.add_edges_from((labels[first], labels[second]) for first, second in links_in_port_order(network))
    return graph


def links_in_port_order(network: Network) -> list[tuple[int, int]]:
    """List the ends of each link, the lower first, so that each node meets its links in the order of its ports.

    Some networks have no such list; then one port after another is taken out of turn until the rest fit.
    """
    nodes, reverse = network.channel_nodes.tolist(), network.reverse.tolist()
    next_channels, ends = network.offsets[:-1].tolist(), network.offsets[1:].tolist()
    listed = [False] * len(reverse)
    links = []
    waiting = list(reversed(range(network.node_count)))

    def take(channel: int) -> None:
        listed[channel] = listed[reverse[channel]] = True
        first, second = sorted((nodes[channel], nodes[reverse[channel]]))
        links.append((first, second))
        for node in (second, first):
            while next_channels[node] < ends[node] and listed[next_channels[node]]:
                next_channels[node] += 1
            waiting.append(node)

    for stuck in range(len(reverse)):
        while waiting:
            node = waiting.pop()
            channel = next_channels[node]
            if channel < ends[node] and next_channels[nodes[reverse[channel]]] == reverse[channel]:
                take(channel)
        if not listed[stuck]:
            take(stuck)
    return links


def links_of_arcs(arcs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Make a link of each arc, except that two opposite arcs are one link.

    >>> links_of_arcs([(0, 1), (1, 0), (0, 1), (2, 1)])
    [(0, 1), (0, 1), (2, 1)]
    """
    unanswered: Counter[tuple[int, int]] = Counter()
    links = []
    for tail, head in arcs:
        if unanswered[head, tail]:
            unanswered[head, tail] -= 1
        else:
            unanswered[tail, head] += 1
            links.append((tail, head))
    return links
