import math
from collections import Counter
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pytest

from faultroute import InputError, load_network

MY_CUBE = Path(__file__).parents[2] / "examples" / "my_cube.py"


def graph_of(spec):
    network = load_network(spec)
    return igraph.Graph(network.node_count, network.link_ends.tolist())


PUBLISHED = [
    *((f"folded-hypercube:{n}", 2**n, n + 1, math.ceil(n / 2)) for n in (2, 5, 8)),
    *((f"crossed-cube:{n}", 2**n, n, math.ceil((n + 1) / 2)) for n in (3, 6, 9)),
    *((f"cube-connected-cycles:{n}", n * 2**n, 3, 2 * n - 2 + n // 2) for n in (4, 5, 6)),
    *(
        (f"slimfly:{q}", 2 * q * q, (3 * q - delta) // 2, 2)
        for q, delta in ((7, -1), (8, 0), (9, 1), (19, -1), (27, -1))
    ),
    ("cube-connected-cycles:3", 24, 3, 6),
    ("hyperx:3x4x5", 60, 9, 3),
    ("hyperx:4x4,cables=2", 16, 12, 2),
    ("leafspine:6,6", 12, 6, 2),
]


@pytest.mark.parametrize(("spec", "order", "degree", "diameter"), PUBLISHED)
def test_published_order_degree_and_diameter(spec, order, degree, diameter):
    graph = graph_of(spec)

    assert (graph.vcount(), set(graph.degree()), graph.diameter()) == (order, {degree}, diameter)


@pytest.mark.parametrize(
    ("spec", "known"),
    [
        ("slimfly:5", nx.hoffman_singleton_graph()),
        ("folded-hypercube:3", nx.complete_bipartite_graph(4, 4)),
        ("crossed-cube:3", nx.circulant_graph(8, [1, 4])),
        ("cube-connected-cycles:3", nx.truncated_cube_graph()),
        ("hyperx:3x5", nx.cartesian_product(nx.complete_graph(3), nx.complete_graph(5))),
        ("leafspine:5,3", nx.complete_bipartite_graph(5, 3)),
        ("torus:3x5", nx.grid_2d_graph(3, 5, periodic=True)),
        ("mesh:3x5", nx.grid_2d_graph(3, 5)),
    ],
)
def test_small_members_are_well_known_graphs(spec, known):
    assert graph_of(spec).isomorphic(igraph.Graph.from_networkx(known))


def test_a_cluster_is_a_clique_in_place_of_each_word():
    product = nx.cartesian_product(graph_of("debruijn:3,2").to_networkx(), nx.complete_graph(3))
    links = [sorted(word * 3 + member for word, member in link) for link in product.edges]

    assert sorted(load_network("debruijn:3,2,cluster=3").link_ends.tolist()) == sorted(links)


def test_jellyfish_is_as_short_as_other_random_regular_graphs():
    ours = [graph_of(f"jellyfish:400,5,seed={seed}") for seed in range(5)]
    theirs = [igraph.Graph.from_networkx(nx.random_regular_graph(5, 400, seed)) for seed in range(5)]

    assert all(graph.is_simple() and set(graph.degree()) == {5} for graph in ours)
    assert {graph.diameter() for graph in ours} <= {6, 7}
    mean, other = (np.mean([graph.average_path_length() for graph in graphs]) for graphs in (ours, theirs))
    assert mean == pytest.approx(other, rel=0.005)


def test_jellyfish_depends_on_its_seed_alone():
    first, again, other = (load_network(f"jellyfish:30,4,seed={seed}").fingerprint for seed in (1, 1, 2))

    assert first == again != other


@pytest.mark.parametrize(
    ("spec", "tiers", "hosts"),
    [
        ("fattree:16", [128, 128, 64], 1024),
        ("fattree:32,pods=4", [64, 64, 32], 1024),
        ("fattree:8,taper=3", [32, 16, 8], 192),
        ("fattree:8,taper=1.7,hosts=2", [32, 24, 12], 64),
        ("leafspine:8,4,hosts=12", [8, 4], 96),
    ],
)
def test_trees_have_their_tiers_and_hosts_on_the_lowest(spec, tiers, hosts):
    network = load_network(spec)

    assert np.bincount(network.geometry.levels).tolist() == tiers
    assert network.geometry.levels[network.hosts.nodes].tolist() == [0] * hosts


@pytest.mark.parametrize(("groups", "between"), [(2, 8), (3, 4), (4, 2), (6, 1), (9, 1)])
def test_a_smaller_dragonfly_links_all_groups_equally(groups, between):
    ends = load_network(f"dragonfly:4,2,2,groups={groups}").link_ends // 4
    pairs = Counter(map(tuple, ends[ends[:, 0] != ends[:, 1]].tolist()))

    assert list(pairs.values()) == [between] * math.comb(groups, 2)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("slimfly:6", "prime power, got 6; the next one is 7"),
        ("fattree:7", "even"),
        ("fattree:8,pods=9", "from 1 to 8"),
        ("fattree:8,taper=0.5", "taper must be 1 or more"),
        ("dragonfly:4,2,2,groups=10", "from 2 to 9"),
        ("ocube:3,2,2", "n > k"),
        ("jellyfish:9,3", "must be even"),
        ("jellyfish:4,4", "more than 4 nodes"),
    ],
)
def test_impossible_parameters_are_explained(spec, cause):
    with pytest.raises(InputError, match=cause):
        load_network(spec)


def test_the_example_family_is_the_hypercube_port_for_port():
    mine, ours = load_network(f"{MY_CUBE}:5,hosts=2"), load_network("hypercube:5,hosts=2")

    assert (mine.fingerprint, list(mine.labels)) == (ours.fingerprint, list(ours.labels))
    assert mine.geometry.is_complete(mine)
