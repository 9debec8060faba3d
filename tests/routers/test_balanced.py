import pytest


@pytest.mark.parametrize("network", ["torus:5x5", "fattree:4", "hypercube:4,hosts=2"])
@pytest.mark.parametrize("damage", ["links:0.1", "links:0.6", "nodes:0.2"])
def test_balanced_delivers_every_reachable_pair_without_deadlock(cli, network, damage):
    rows = cli("evaluate", network, "-r", "balanced", "-r", "balanced:lanes=3", "--fail", damage, "--json").json

    assert all(row["delivered"] == row["reachable"] and row["deadlock_free"] for row in rows)
    assert rows[1]["max_load"] <= rows[0]["max_load"]


def test_balanced_builds_new_tables_for_each_fault_set_of_a_sweep(cli):
    [row] = cli("sweep", "torus:4x4", "-r", "balanced:effort=0.2", "--rates", "0.3", "--trials", 200, "--json").json

    assert row["delivered"] == row["reachable"] > 0
