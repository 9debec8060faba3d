"""The routers of the node-path-vectors paper under random faults, against an independent Monte Carlo run."""

import math

import pytest

import faultroute as fr
from tests.papers_data import expected

PAPER = expected("node-path-vectors")
ROUTERS = {"safety_levels": "safety-level", "safety_vectors": "safety-vector"}

pytestmark = pytest.mark.slow


def rows_of(table):
    return pytest.mark.parametrize("row", PAPER[table], ids=lambda row: f"Q{row['n']}-{row['ratio']}")


def within_error(mean, std_error, row, fault_sets, floor):
    """Allow four standard errors of the difference between the two runs, as the table's own conventions do."""
    return pytest.approx(mean, abs=4 * std_error * math.sqrt(1 + row["fault_sets"] / fault_sets) + floor)


@rows_of("oftrs_rates")
def test_oftrs_detours_and_loops_as_often_as_recorded(row):
    """The table counts all pairs of each fault set, and so must a run that uses its standard errors."""
    network = fr.load_network(f"hypercube:{row['n']}")
    fault_sets = {4: 400, 5: 200, 6: 100, 7: 30, 8: 12}[row["n"]]
    results = [
        fr.evaluate(network, "oftrs", faults=fr.fail(network, random=f"links:{row['ratio']}", seed=seed))[0]
        for seed in range(fault_sets)
    ]

    reachable = sum(each.reachable for each in results)
    too_long = sum(each.delivered * (1 - each.optimal) for each in results if each.delivered) / reachable
    looped = sum(each.looped for each in results) / reachable
    assert too_long == within_error(row["too_long"], row["too_long_std_error"], row, fault_sets, 0.0001)
    assert looped == within_error(row["looped"], row["looped_std_error"], row, fault_sets, 0.0001)
    assert sum(each.dropped for each in results) == row["dropped"]


@rows_of("baseline_delivery")
def test_the_rivals_deliver_as_often_as_recorded(row):
    routers = [ROUTERS.get(name, name) for name in row["delivery"]]

    points = fr.sweep(f"hypercube:{row['n']}", routers, rates=[row["ratio"]], trials=100_000, pairs_per_set=64)

    dfs, fault_sets = points[routers.index("dfs")], points[0].fault_sets
    assert dfs.fault_count == row["faulty"]
    assert [point.delivery for point in points] == [
        within_error(*recorded, row, fault_sets, 0.001) for recorded in row["delivery"].values()
    ]
    assert dfs.mean_hops == within_error(*row["dfs_hops"], row, fault_sets, 0.001)
    assert dfs.mean_hops / dfs.stretch == within_error(*row["shortest_hops"], row, fault_sets, 0.001)
