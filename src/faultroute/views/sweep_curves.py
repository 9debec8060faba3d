"""Grouping a sweep's points into curves, each named by what sets it apart."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from faultroute.studies.sweep.points import SweepPoint
from faultroute.support.errors import InputError, unknown_name
from faultroute.support.hashing import content_hash

Against = Literal["rate", "count", "size"]

_POSITIONS = {"rate": "rate", "count": "fault_count", "size": "nodes"}


class Traits(NamedTuple):
    """What the points of one curve share. The last three matter only to tell apart curves that are otherwise alike."""

    network: str
    router: str
    faults: str
    level: str
    seed: str
    sampling: str
    version: str


@dataclass(frozen=True, eq=False)
class Curve:
    traits: Traits
    label: str
    points: dict[float, SweepPoint]


class Mark(NamedTuple):
    position: float
    value: float
    low: float
    high: float


def curves_of(points: list[SweepPoint], against: Against) -> tuple[list[Curve], str]:
    """Return the curves, and a title that says what they all share."""
    if against not in _POSITIONS:
        raise unknown_name("axis", against, _POSITIONS)
    by_count = len({point.fault_count for point in points}) < len({point.rate for point in points})
    names = _family_names(points) if against == "size" else {}
    groups: dict[Traits, dict[float, SweepPoint]] = {}
    for point in points:
        traits = _traits(point, against, by_count)._replace(network=names.get(point.network, point.network))
        groups.setdefault(traits, {})[getattr(point, _POSITIONS[against])] = point
    named = Traits._fields[:4]
    varying = [name for name in named if len({getattr(traits, name) for traits in groups}) > 1]
    curves = []
    for traits, members in groups.items():
        alike = [other for other in groups if other[:4] == traits[:4]]
        telling = [name for name in Traits._fields[4:] if len({getattr(other, name) for other in alike}) > 1]
        label = ", ".join(getattr(traits, name) for name in (varying or ["router"]) + telling)
        curves.append(Curve(traits, label, dict(sorted(members.items()))))
    shared = [getattr(curves[0].traits, name) for name in named if name not in (varying or ["router"])]
    return curves, ", ".join(filter(None, shared))


def marks(curve: Curve, figure: str) -> list[Mark]:
    values = {position: getattr(point, figure) for position, point in curve.points.items()}
    return [
        Mark(position, value, *(curve.points[position].interval(figure) or (value, value)))
        for position, value in values.items()
        if value is not None
    ]


def versus_marks(curves: list[Curve], figure: str, router: str) -> dict[Curve, list[Mark]]:
    """Subtract `router` from the others.

    The band treats the two as independent. They met the same faults, so it is wider than need be when they tend to
    suffer from the same ones.
    """
    check_versus(router, [curve.traits.router for curve in curves])
    baselines = {_setting(curve): curve for curve in curves if curve.traits.router == router}
    differences = {}
    for curve in curves:
        if curve.traits.router != router and _setting(curve) in baselines:
            bases = {mark.position: mark for mark in marks(baselines[_setting(curve)], figure)}
            differences[curve] = [
                _minus(mark, bases[mark.position]) for mark in marks(curve, figure) if mark.position in bases
            ]
    if not differences:
        raise InputError(f"no other router ran on the same network, faults and seed as {router}")
    return differences


def check_versus(router: str, routers: list[str]) -> None:
    if router not in routers:
        raise InputError(f"versus: {unknown_name('router', router, dict.fromkeys(routers))}")
    if len(set(routers)) < 2:
        raise InputError(f"versus needs another router beside {router}")


def _family_names(points: list[SweepPoint]) -> dict[str, str]:
    """Name each network by its family, unless two of that family have the same size and so cannot share a curve."""
    members = {point.network: (point.network.partition(":")[0], point.nodes) for point in points}
    crowded = {family for (family, _), count in Counter(members.values()).items() if count > 1}
    return {network: family for network, (family, _) in members.items() if family not in crowded}


def _traits(point: SweepPoint, against: Against, by_count: bool) -> Traits:
    experiment, by_size = point._experiment, against == "size"
    level = f"{point.fault_count} faults" if by_count else f"rate {point.rate:g}"
    identities = [experiment.router_id, experiment.faults_id, None if by_size else experiment.network_id]
    return Traits(
        network=point.network,
        router=point.router,
        faults=f"{point.faults.removesuffix('s')} faults" if point.faults in ("links", "nodes") else point.faults,
        level=level if by_size else "",
        seed=f"seed {point.seed}",
        sampling="" if by_size else f"{experiment.pairs_per_set} pairs per set",
        version=f"version {content_hash(identities)[:6]}",
    )


def _setting(curve: Curve) -> Traits:
    return curve.traits._replace(router="", version="")


def _minus(mark: Mark, base: Mark) -> Mark:
    """Newcombe's interval for a difference."""
    difference = mark.value - base.value
    below = math.hypot(mark.value - mark.low, base.high - base.value)
    above = math.hypot(mark.high - mark.value, base.value - base.low)
    return Mark(mark.position, difference, difference - below, difference + above)
