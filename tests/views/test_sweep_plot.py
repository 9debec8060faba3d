from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import faultroute as fr


@pytest.fixture(scope="module")
def points():
    return fr.sweep("hypercube:4", ["greedy", "dfs"], rates=[0.3, 0.1])


def curves(panel):
    return {
        line.get_label(): line.get_xydata().tolist() for line in panel.lines if not line.get_label().startswith("_")
    }


def test_curves_and_bands_are_the_points(points):
    delivery, stretch = fr.plot(points).axes
    assert curves(delivery)["greedy"] == [[0.1, points[1].delivery], [0.3, points[0].delivery]]
    assert curves(stretch)["dfs"] == [[0.1, points[3].stretch], [0.3, points[2].stretch]]
    band = delivery.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (points[0].delivery_low, points[1].delivery_high)


def test_versus_draws_differences_on_the_callers_axes(points):
    panel = Figure().subplots()
    fr.plot(points, figures="delivery", against="count", versus="greedy", axes=panel)
    assert curves(panel) == {"dfs": [[3, 1 - points[1].delivery], [10, 1 - points[0].delivery]]}


def test_networks_are_compared_by_availability_and_one_rate_by_size():
    points = fr.sweep(["hypercube:3", "hypercube:4", "torus:3x3"], "dfs", rates=0.4)
    assert curves(fr.plot(points).axes[0]) == {
        "hypercube": [[8, points[0].availability], [16, points[1].availability]],
        "torus": [[9, points[2].availability]],
    }


def test_networks_of_one_family_and_size_keep_their_own_curves():
    networks = ["torus:3x8", "torus:4x6", "torus:3x3"]
    assert list(curves(fr.plot(fr.sweep(networks, "dfs", rates=0.4)).axes[0])) == networks


def test_runs_that_differ_only_in_seed_are_told_apart(points):
    again = fr.sweep("hypercube:4", "greedy", rates=0.3, seed=1)
    assert set(curves(fr.plot([*points, *again]).axes[0])) == {"greedy, seed 0", "greedy, seed 1", "dfs"}


def test_names_stay_text(tmp_path):
    name = r"<b>$\nonsense$ & co"
    network = fr.Network.from_links(3, [(0, 1), (1, 2)], name=name)
    fr.plot(fr.sweep(network, "greedy", counts=[0, 1]), tmp_path / "plot.svg")
    assert name in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_saved_results_are_plotted(cli, tmp_path, suffix, start):
    fr.sweep("hypercube:3", "greedy", rates=[0.1, 0.2], out=tmp_path / "saved.csv")
    assert cli("plot", tmp_path / "saved.csv", "--out", tmp_path / f"plot.{suffix}").status == 0
    assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(start)
