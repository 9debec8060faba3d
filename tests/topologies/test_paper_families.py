"""The families of the two topology papers, against their tables. A printed value that is wrong must not come out."""

from collections import Counter

import igraph
import numpy as np
import pytest

from faultroute import Faults, InputError, load_network
from faultroute.analysis.connectivity import link_connectivity, node_connectivity
from faultroute.topologies.excess_code import excess_groups, excess_values
from faultroute.topologies.families import ocube
from tests.papers_data import expected

SPECS = {
    "de-bruijn": "debruijn:{base},{digits}",
    "fat-tree": "fattree:{k}",
    "dragonfly": "dragonfly:{a},{p},{h}",
    "hypercube": "hypercube:{dimension}",
    "ocube": "ocube:{m},{n},{k}",
}


def entries(kind):
    found = [entry for paper in ("de-bruijn", "scalability") for entry in expected(paper)["entries"]]
    return pytest.mark.parametrize(
        "entry", [each for each in found if each["kind"] == kind], ids=lambda each: each["id"]
    )


def network_of(entry, family=None):
    given = entry["input"]
    return load_network(SPECS.get(family or given["family"], "{family}:{nodes}").format(**given))


def graph_of(network):
    return igraph.Graph(network.node_count, network.link_ends.tolist())


@entries("graph")
def test_graph_figures(entry):
    network = network_of(entry)
    graph = graph_of(network)
    measures = {
        "nodes": graph.vcount,
        "links": graph.ecount,
        "min_degree": lambda: min(graph.degree()),
        "max_degree": graph.maxdegree,
        "degree_counts": lambda: Counter(map(str, graph.degree())),
        "diameter": graph.diameter,
        "distance_sum": lambda: np.sum(graph.distances()),
        "mean_distance": lambda: pytest.approx(graph.average_path_length(), abs=1e-8),
        "node_connectivity": lambda: node_connectivity(Faults.numbered(network)).size,
        "link_connectivity": lambda: link_connectivity(Faults.numbered(network)).size,
        "link_list": lambda: sorted(network.link_ends.tolist()),
    }

    measured = {key: measures[key]() for key in entry["expect"]}

    assert (measured == entry["expect"]) == entry.get("holds", True), measured


@entries("cut")
def test_cuts(entry):
    graph = graph_of(network_of(entry))
    graph.delete_vertices(entry["input"]["faults"])

    assert graph.is_connected() != entry["expect"]["disconnects"]


@entries("neighbours")
def test_neighbors(entry):
    assert sorted(network_of(entry).neighbors_of(entry["input"]["node"])) == entry["expect"]["neighbours"]


@entries("ocube-labels")
def test_ocube_labels(entry):
    assert list(network_of(entry, "ocube").labels) == entry["expect"]["labels"]


@entries("ocube-route")
def test_ocube_routes_are_shortest_paths_under_our_numbering(entry):
    network, path = network_of(entry, "ocube"), entry["expect"]["path"]

    assert [network.labels[node] for node in path] == entry["expect"]["labels"]
    assert path in graph_of(network).get_all_shortest_paths(path[0], path[-1])


@entries("ocube-fit")
def test_ocube_fit(entry):
    triple = ocube.smallest(entry["input"]["wanted"])

    assert {"triple": list(triple), "nodes": ocube.member(*triple).nodes} == entry["expect"]


@entries("excess-code")
def test_excess_values(entry):
    assert (
        excess_values(load_network(f"debruijn:3,{entry['input']['digits']}")).tolist()
        == entry["expect"]["value_by_node"]
    )


def test_the_largest_excess_groups_are_fibonacci_numbers():
    groups = [excess_groups(load_network(f"debruijn:3,{digits}")) for digits in range(1, 7)]

    assert [max(map(len, each.values())) for each in groups] == [1, 2, 3, 5, 8, 13]


def test_a_whole_cluster_shares_its_word_s_value():
    assert excess_groups(load_network("debruijn:3,2,cluster=2"))[1] == ("12.0", "12.1", "20.0", "20.1")


@pytest.mark.parametrize("spec", ["debruijn:2,3", "hypercube:3"])
def test_the_excess_code_needs_base_three(spec):
    with pytest.raises(InputError, match="base 3"):
        excess_groups(load_network(spec))
