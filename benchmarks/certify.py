"""Exhaustive proofs beside a NetworkX script, and a long sweep of lookahead."""

import itertools

import networkx as nx

from benchmarks.harness import compare, seconds, time_command
from faultroute.studies.certify import certify


def _networkx_proof(dimension: int, up_to: int) -> None:
    """Walk a depth-first search between every connected pair, under every set of dead links."""
    cube = nx.Graph((node, node ^ 1 << bit) for node in range(2**dimension) for bit in range(dimension))
    for dead in itertools.chain.from_iterable(itertools.combinations(cube.edges, size) for size in range(up_to + 1)):
        damaged = cube.copy()
        damaged.remove_edges_from(dead)
        for component in nx.connected_components(damaged):
            for source, target in itertools.permutations(component, 2):
                trail, seen = [source], {source}
                while trail[-1] != target:
                    onward = [((node ^ target).bit_count(), node) for node in damaged[trail[-1]] if node not in seen]
                    trail = [*trail, min(onward)[1]] if onward else trail[:-1]
                    seen.add(trail[-1])


def run() -> None:
    compare(
        "dfs on the 4-cube, up to 3 links, one thread",
        lambda: seconds(lambda: certify("hypercube:4", "dfs", up_to=3, workers=1)),
        lambda: seconds(lambda: _networkx_proof(4, 3)),
        rounds=3,
    )
    time_command(
        "dfs on the 5-cube, up to 3 links (85 million messages)", "certify", "hypercube:5", "-r", "dfs", "--up-to", 3
    )
    sweep = ["sweep", "hypercube:10", "--rates", 0.41, "--trials", 1_000_000]
    time_command("a million messages of lookahead:horizon=4 on the 10-cube", *sweep, "-r", "lookahead:horizon=4")
