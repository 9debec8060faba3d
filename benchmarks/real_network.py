"""shortest, stale and greedy on Cogentco, beside the scripts that one would write with NetworkX and igraph."""

import random
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import igraph
import networkx as nx

import faultroute as fr
from benchmarks.harness import compare, data_file, seconds

RATES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
ROUTERS = ("shortest", "stale", "greedy")
PAIRS_PER_SET = 16
OUR_TRIALS, PEER_TRIALS = 50_000, 1_000


def run() -> None:
    path = data_file("networks/graphml/Cogentco.graphml")
    network = fr.load_network(path)
    points: list[fr.SweepPoint] = []

    def ours() -> float:
        elapsed = seconds(lambda: points.extend(fr.sweep(network, ROUTERS, rates=RATES, trials=OUR_TRIALS, workers=1)))
        return elapsed / sum(point.reachable for point in points[-len(RATES) :])

    for name, script in (("NetworkX", networkx_script(path)), ("igraph", igraph_script(path))):
        totals: Counter[str] = Counter()

        def peer(script: Callable[[float], Counter[str]] = script, totals: Counter[str] = totals) -> float:
            before = totals["reachable"]
            return seconds(lambda: [totals.update(script(rate)) for rate in RATES]) / (totals["reachable"] - before)

        compare(f"{name} script, per reachable message", ours, peer, rounds=3)
        for router in ROUTERS[1:]:
            our_delivery = statistics.mean(point.delivery for point in points if point.router == router)
            peer_delivery = totals[router] / totals["reachable"]
            print(f"    mean delivery of {router}: ours {our_delivery:.3f}, peer {peer_delivery:.3f}")


def networkx_script(path: Path) -> Callable[[float], Counter[str]]:
    graph = nx.MultiGraph(nx.read_graphml(path))
    nodes, links = list(graph), list(graph.edges(keys=True))
    distance = dict(nx.all_pairs_shortest_path_length(graph))

    def point(rate: float) -> Counter[str]:
        counts: Counter[str] = Counter()
        while counts["reachable"] < PEER_TRIALS:
            damaged = graph.copy()
            damaged.remove_edges_from(random.sample(links, round(rate * len(links))))
            for _ in range(PAIRS_PER_SET):
                source, target = random.sample(nodes, 2)
                try:
                    counts["shortest hops"] += nx.shortest_path_length(damaged, source, target)
                except nx.NetworkXNoPath:
                    continue
                _route(counts, graph, damaged, distance[target], source, target)
        return counts

    return point


def igraph_script(path: Path) -> Callable[[float], Counter[str]]:
    graph = igraph.Graph.from_networkx(nx.MultiGraph(nx.read_graphml(path)))
    distance, intact = graph.distances(), graph.get_adjlist()

    def point(rate: float) -> Counter[str]:
        counts: Counter[str] = Counter()
        while counts["reachable"] < PEER_TRIALS:
            damaged = graph.copy()
            damaged.delete_edges(random.sample(range(graph.ecount()), round(rate * graph.ecount())))
            live, parts = damaged.get_adjlist(), damaged.connected_components().membership
            for _ in range(PAIRS_PER_SET):
                source, target = random.sample(range(graph.vcount()), 2)
                if parts[source] == parts[target]:
                    counts["shortest hops"] += damaged.distances(source, target)[0][0]
                    _route(counts, intact, live, distance[target], source, target)
        return counts

    return point


def _route(counts: Counter[str], intact: Any, live: Any, distance: Any, source: Any, target: Any) -> None:
    """Walk stale and greedy over two adjacency lists."""
    counts["reachable"] += 1
    node = source
    while node != target and (following := min(intact[node], key=distance.__getitem__)) in live[node]:
        node = following
    counts["stale"] += node == target
    node, visited = source, set()
    while node != target and node not in visited:
        visited.add(node)
        node = min(live[node], key=distance.__getitem__)
    counts["greedy"] += node == target
