import itertools

import networkx as nx
import pytest

import faultroute as fr
from tests.papers_data import expected


def entries(kind):
    return [
        pytest.param(each["input"], each["expect"], id=each["id"])
        for each in expected("de-bruijn")["entries"]
        if each["kind"] == kind
    ]


def send(given, router, **options):
    network = fr.load_network(f"debruijn:{given['base']},{given['digits']}")
    faults = fr.Faults.numbered(network, nodes=given.get("faults", []))
    return fr.route(network, f"@{given['source']}", f"@{given['target']}", router, faults=faults, **options)[0]


@pytest.mark.parametrize(("given", "wanted"), entries("one-tree-route"))
def test_explain_shows_the_path_in_each_tree(given, wanted):
    stores = send(given, "routing-trees", explain=True).steps[0].stores

    assert [int(word, 3) for word in stores[f"tree {given['symbol']}"]] == wanted["path"]


@pytest.mark.parametrize(("given", "wanted"), entries("best-tree-route"))
def test_the_shortest_clear_tree_is_taken(given, wanted):
    route = send(given, "routing-trees")

    assert (route.nodes if route.outcome == "delivered" else None) == wanted["path"]


@pytest.mark.parametrize(("given", "wanted"), entries("statistic"))
@pytest.mark.slow
def test_as_many_faults_as_digits_lose_the_recorded_pairs(given, wanted):
    network = fr.load_network(f"debruijn:{given['base']},{given['digits']}")
    live_pairs = wanted["live_pairs"] // wanted["fault_sets"]

    lost = [
        live_pairs
        - fr.evaluate(network, "routing-trees", faults=fr.Faults.numbered(network, nodes=dead))[0].delivered // 2
        for dead in itertools.combinations(range(network.node_count), given["fault_count"])
    ]

    assert (len(lost) - lost.count(0), sum(lost)) == (wanted["sets_losing_a_pair"], wanted["pairs_lost"])


@pytest.mark.parametrize("mirror", [False, True])
def test_routes_are_the_shortest_over_what_is_left_of_each_tree(mirror):
    network = fr.load_network("debruijn:3,3")
    dead_nodes, dead_link = ["001", "121", "202"], ("010", "101")
    parents = [lambda word, digit: digit + word[:-1], lambda word, digit: word[1:] + digit][: 1 + mirror]
    trees = [nx.Graph((word, parent(word, digit)) for word in network.labels) for parent in parents for digit in "012"]
    left = [
        dict(nx.all_pairs_shortest_path_length(nx.restricted_view(tree, dead_nodes, [dead_link]))) for tree in trees
    ]
    lengths = [
        min((hops[one][other] for hops in left if other in hops.get(one, ())), default=None)
        for one, other in itertools.permutations(network.labels, 2)
    ]

    faults = fr.fail(network, nodes=dead_nodes, links=[dead_link])
    [row] = fr.evaluate(network, f"routing-trees:mirror={mirror}", faults=faults)

    assert row.hop_histogram == [lengths.count(hops) for hops in range(max(filter(None, lengths)) + 1)]


@pytest.mark.parametrize("network", ["debruijn:2,4", "debruijn:3,2", "debruijn:4,1"])
def test_shift_slides_a_window_over_the_shortest_join_of_two_words(network):
    network = fr.load_network(network)
    for source, target in itertools.permutations(network.labels, 2):
        digits = len(source)
        hops = next(hops for hops in range(digits + 1) if target.startswith(source[hops:]))
        joined = source[:hops] + target

        [route] = fr.route(network, source, target, "shift")

        assert route.path == [joined[start : start + digits] for start in range(hops + 1)]


def test_shift_is_not_always_shortest_and_avoids_no_fault():
    [intact] = fr.route("debruijn:3,3", "001", "002", "shift")
    [damaged] = fr.route("debruijn:3,3", "001", "002", "shift", faults=fr.fail("debruijn:3,3", nodes=["100"]))

    assert (intact.hops, intact.shortest) == (3, 2)
    assert (damaged.outcome, damaged.path) == ("dropped", ["001", "010"])


def test_shift_crosses_clusters():
    [row] = fr.evaluate("debruijn:2,3,cluster=3", "shift")

    assert (row.delivery, row.max_hops) == (1, 4)


@pytest.mark.parametrize(
    ("network", "router", "cause"),
    [
        ("torus:4x4", "shift", "not a de Bruijn network"),
        ("hypercube:3", "routing-trees", "not a de Bruijn network"),
        ("debruijn:2,3,cluster=2", "routing-trees", "clusters of 2"),
    ],
)
def test_other_networks_are_refused(network, router, cause):
    with pytest.raises(fr.InputError, match=cause):
        fr.evaluate(network, router)
