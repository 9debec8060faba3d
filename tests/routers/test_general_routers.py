import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultroute as fr
from tests.oracle import Oracle, damaged_networks

ROUTERS = ["shortest", "stale", "greedy", "dfs"]


def assert_counts_match_networkx(faults):
    oracle = Oracle(faults)
    for row in fr.evaluate(faults.network, ROUTERS, faults=faults):
        expected = oracle.counts(row.router)
        assert {name: getattr(row, name) for name in expected} == expected, row.router


@given(damaged_networks())
def test_counts_match_networkx_on_any_multigraph(faults):
    assert_counts_match_networkx(faults)


@pytest.mark.parametrize("network", ["hypercube:5", "torus:7x6", "mesh:4x3x3", "torus:2x5"])
@pytest.mark.parametrize("model", ["links:0.35", "nodes:0.2"])
def test_counts_match_networkx_where_geometry_gives_the_distances(network, model):
    assert_counts_match_networkx(fr.fail(network, random=model, seed=1))


@pytest.mark.parametrize("model", ["links:0.15", "nodes:0.1"])
def test_counts_match_networkx_on_cogentco(data, model):
    assert_counts_match_networkx(fr.fail(data / "networks/graphml/Cogentco.graphml", random=model, seed=2))


@given(damaged_networks(), st.data())
def test_paths_match_networkx_hop_for_hop(faults, draws):
    oracle = Oracle(faults)
    source, target = (draws.draw(st.integers(0, faults.network.node_count - 1)) for _ in range(2))
    for route in fr.route(faults.network, source, target, ROUTERS, faults=faults):
        assert route.shortest == oracle.shortest_hops(source, target)
        if route.shortest is None:
            assert route.outcome == "unreachable"
        else:
            assert (route.outcome, route.nodes) == oracle.walk(route.router, source, target)


def test_two_hosts_on_one_switch_are_no_hops_apart():
    [row] = fr.evaluate("mesh:2,hosts=2", "greedy")
    assert (row.messages, row.hop_histogram) == (12, [4, 8])


def test_hosts_of_a_dead_switch_cannot_reach_each_other():
    faults = fr.fail("mesh:2,hosts=2", nodes=[0])
    assert fr.evaluate(faults.network, "greedy", faults=faults)[0].reachable == 2
