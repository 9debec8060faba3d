"""Every registered router goes through `check`, with each value of its switches, on the small networks that it fits."""

import inspect
import typing
from pathlib import Path

import pytest

import faultroute as fr
from faultroute.routers.loading import ROUTERS, load_router
from faultroute.studies.check import check

FABRICS = Path(__file__).parents[1] / "data/fabrics"
RING = str(FABRICS / "ring5.ibnetdiscover")
ODD_SHAPES = fr.Network.from_links(
    9, [(0, 1), (0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 2), (6, 7)], name="odd"
)
"""Parallel links, a triangle, a cut node, a second component and a lone node."""
NETWORKS = [
    "hypercube:4",
    "debruijn:3,2",
    "torus:6x6",
    "mesh:4x3,hosts=2",
    "ocube:3,2,1",
    "debruijn:2,4",
    ODD_SHAPES,
    RING,
]
NEEDED_OPTIONS = {"tables": (f"path={FABRICS / 'ring5-loop-free.lfts'}", [RING])}
MORE_SPECS = {"lookahead": ["lookahead:1", "lookahead:3"]}
QUICK = {"dfs", "greedy", "shortest", "stale"}
"""Other quick tests compile these anyway."""


def specs_of(name):
    if name in NEEDED_OPTIONS:
        return [f"{name}:{NEEDED_OPTIONS[name][0]}"]
    specs = [name, *MORE_SPECS.get(name, [])]
    build = getattr(ROUTERS.load(name), "build", lambda network: None)
    for key, option in inspect.signature(build, eval_str=True).parameters.items():
        is_choice = typing.get_origin(option.annotation) is typing.Literal
        values = (False, True) if option.annotation is bool else typing.get_args(option.annotation) * is_choice
        specs += [f"{name}:{key}={value}" for value in values if value != option.default]
    return specs


def fitting_networks(name, spec):
    fitting = []
    for network in NEEDED_OPTIONS[name][1] if name in NEEDED_OPTIONS else NETWORKS:
        try:
            load_router(fr.load_network(network), spec)
            fitting.append(network)
        except fr.RouterError:
            raise
        except fr.InputError:
            continue
    assert fitting, f"{spec} fits none of the networks here; add a small one that it does"
    return fitting


@pytest.mark.parametrize("name", sorted(QUICK))
def test_a_common_router_keeps_its_declaration_on_one_network(name):
    assert check(fitting_networks(name, name)[0], name, max_messages=1e5).problems == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "spec"), [(name, spec) for name in ROUTERS.names() for spec in specs_of(name)])
def test_every_router_keeps_its_declaration_on_every_network_that_it_fits(name, spec):
    first, *others = fitting_networks(name, spec)

    results = [check(first, spec), *(check(network, spec, max_messages=1e5) for network in others)]

    assert [problem for result in results for problem in result.problems] == []


@pytest.mark.parametrize("name", ROUTERS.names())
def test_every_router_has_a_summary_a_price_and_a_row_in_the_manual(name):
    manual = (Path(__file__).parents[2] / "docs/routers.md").read_text(encoding="utf-8")

    assert ROUTERS.summary(name).endswith(".")
    assert hasattr(ROUTERS.load(name), "declare")
    assert f"\n| `{name}" in manual
