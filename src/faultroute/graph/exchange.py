"""Conversion to and from NetworkX graphs."""

import networkx as nx

from faultroute.graph.labels import told_apart
from faultroute.graph.network import Network


def from_networkx(graph: nx.Graph, *, name: str | None = None) -> Network:
    numbers = {node: number for number, node in enumerate(graph)}
    links = [(numbers[first], numbers[second]) for first, second in graph.edges() if first != second]
    labels = told_apart([str(node) for node in graph], [str(number) for number in numbers.values()])
    return Network.from_links(len(numbers), links, labels=labels, name=name or graph.name or "network")


def to_networkx(network: Network) -> nx.MultiGraph:
    graph = nx.MultiGraph(name=network.name)
    graph.add_nodes_from(network.labels)
    graph.add_edges_from((network.labels[first], network.labels[second]) for first, second in network.link_ends)
    return graph
