import itertools

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultroute as fr
from faultroute.routers.loading import load_router
from tests.oracle import Oracle, damaged_networks


@given(damaged_networks(), st.integers(1, 3))
def test_it_delivers_every_reachable_pair(faults, horizon):
    reachable = sum(len(distances) - 1 for distances in Oracle(faults).live.values())

    assert fr.evaluate(faults.network, f"lookahead:{horizon}", faults=faults)[0].delivered == reachable


@given(damaged_networks())
def test_it_takes_shortest_paths_when_it_sees_everything(faults):
    [row] = fr.evaluate(faults.network, "lookahead:horizon=1000000000000000000000", faults=faults)

    assert (row.delivered, row.optimal or 1) == (row.reachable, 1)


def test_it_takes_the_port_that_leaves_the_most_ways_open():
    faults = fr.fail("hypercube:3", links=[("001", "011")])

    [route] = fr.route("hypercube:3", "000", "111", "lookahead:2", faults=faults, explain=True)

    assert route.steps[0].stores == {"hops left at best": 3, "such paths": {"001": 1, "010": 2, "100": 2}}
    assert route.path[1] == "010"


@pytest.mark.parametrize("network", ["mesh:5x4", "torus:4x5", "hypercube:5", "debruijn:2,4", "ocube:4,3,2"])
@pytest.mark.parametrize("horizon", [1, 2, 3, 5])
def test_its_price_counts_the_links_in_the_largest_view(network, horizon):
    network = fr.load_network(network)
    graph = network.to_networkx()
    in_view = max(len(graph.edges(nx.ego_graph(graph, node, horizon - 1))) for node in graph)

    map_bits = load_router(network, f"lookahead:{horizon}").declaration.state_bits - in_view

    assert map_bits == (2 * network.link_count * 4 if "debruijn" in network.name else 0)


def test_on_the_10_cube_it_beats_sra_with_less_state():
    cube, routers = fr.load_network("hypercube:10"), [f"lookahead:horizon={horizon}" for horizon in (1, 2, 3, 4)]

    rows = fr.sweep(cube, routers, rates=[0.41], trials=10_000)

    assert [row.delivery for row in rows] == [1] * 4
    assert all(near.stretch > far.stretch for near, far in itertools.pairwise(rows))
    assert rows[-1].stretch <= 1.06
    assert (rows[-1].state_bits, load_router(cube, "sra").declaration.state_bits) == (1300, 3340)


def test_the_horizon_must_be_positive():
    with pytest.raises(fr.InputError, match="1 or more"):
        fr.route("hypercube:2", 0, 1, "lookahead:0")
