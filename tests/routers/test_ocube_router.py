import pytest

import faultroute as fr
from tests.papers_data import expected

ROUTES = [each for each in expected("scalability")["entries"] if each["kind"] == "ocube-route"]


@pytest.mark.parametrize("entry", ROUTES, ids=lambda entry: entry["id"])
def test_routes_are_the_recorded_ones(entry):
    given = entry["input"]

    [route] = fr.route("ocube:{m},{n},{k}".format(**given), f"@{given['source']}", f"@{given['target']}", "ocube")

    assert {"path": route.nodes, "labels": route.path} == entry["expect"]


def test_every_pair_takes_a_shortest_path():
    networks = [f"ocube:{m},{n},{k}" for m in range(1, 6) for n in range(m + 1) for k in range(max(n, 1))]
    for network in [*networks, "hypercube:4"]:
        [row] = fr.evaluate(network, "ocube")

        assert (row.delivery, row.optimal) == (1, 1), network


def test_the_printed_order_leaves_the_network():
    printed, repaired = fr.route("ocube:1,1,0", "11", "00", ["ocube:order=printed", "ocube"], explain=True)

    assert (printed.outcome, repaired.path) == ("dropped", ["11", "10", "00"])
    assert [route.steps[0].stores["bits to flip, in order"] for route in (printed, repaired)] == [[1, 0], [0, 1]]


def test_a_fault_on_the_way_drops_the_message():
    [route] = fr.route("ocube:3,2,1", "0000", "1111", "ocube", faults=fr.fail("ocube:3,2,1", nodes=["1100"]))

    assert (route.outcome, route.path) == ("dropped", ["0000", "1000"])


def test_other_networks_are_refused():
    with pytest.raises(fr.InputError, match="neither an overlapped cube"):
        fr.evaluate("incomplete-hypercube:6", "ocube")
