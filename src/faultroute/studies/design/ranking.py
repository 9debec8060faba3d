"""The design search: the best networks of every family, ranked by cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from faultroute.analysis.connectivity import link_connectivity, node_connectivity
from faultroute.faults.sampling import MODELS, random_faults
from faultroute.graph.faults import Faults
from faultroute.studies.design import figures
from faultroute.studies.design.candidates import Candidate, Request, candidates
from faultroute.studies.design.closest import closest
from faultroute.studies.design.search import Measured, Shortlist, build
from faultroute.support.arguments import one_or_many
from faultroute.support.errors import InputError, warn
from faultroute.support.progress import Progress, silent
from faultroute.support.specs import Spec
from faultroute.topologies.building import FAMILIES
from faultroute.topologies.fitting import Family

MAX_WORK = 2**34
"""The most nodes times links that one candidate may have."""
_SLOW_WORK = 2**37


@dataclass(frozen=True)
class Design:
    network: str
    """A spec that every other function and command accepts."""
    family: str
    nodes: int
    links: int
    endpoints: int
    """How many it holds. Distances and throughput are with all of them in place."""
    spare: int
    ports: int
    """The most in use on one switch, hosts included."""
    cost: float
    diameter: int
    mean_distance: float
    throughput: float
    """The share of line rate that every endpoint can send, under uniform traffic split evenly over shortest paths."""
    node_connectivity: int
    link_connectivity: int
    next_network: str | None
    """The next size up on the same switches, with as many hosts on each. Its throughput is not checked."""
    next_endpoints: int | None
    pareto: bool = False
    """Whether no other row is better in cost, mean distance or throughput without being worse in another."""
    availability: float | None = None
    """The mean share of pairs that the faults leave connected."""
    throughput_under_faults: float | None = None
    """The mean throughput among those pairs."""


def design(
    *,
    endpoints: int,
    ports: int,
    direct: bool = False,
    min_throughput: float | None = None,
    switch_cost: float = 50.0,
    cable_cost: float = 1.0,
    families: str | Iterable[str] = (),
    keep: int = 3,
    fail: str | None = None,
    fault_sets: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> list[Design]:
    """Return the `keep` best networks of each family that hold `endpoints` on switches of `ports` ports, by cost.

    With `direct`, each node is one endpoint and needs no host port. `min_throughput` is 0.5, or 0 with `direct`.
    `fail` is a fault model with a rate, such as ``"links:0.05"``. If nothing fits, the list is empty and a warning
    names what comes closest.

    >>> [row.network for row in design(endpoints=500, ports=32, min_throughput=1, families="leafspine")]
    ['leafspine:32,16,hosts=16']
    """
    if min_throughput is None:
        min_throughput = 0.0 if direct else 0.5
    request = Request(endpoints, ports, direct, min_throughput, switch_cost, cable_cost)
    if min(keep, fault_sets) < 1:
        raise InputError(f"keep and the number of fault sets must be 1 or more, got {keep} and {fault_sets}")
    if fail is not None:
        MODELS.resolve(Spec.parse(fail))
    names = one_or_many(families) or FAMILIES.names()
    searched = [Family(name) for name in dict.fromkeys(names)]
    queue = _worth_measuring([each for family in searched for each in candidates(family, request)], min_throughput)
    shortlists = {family: Shortlist(keep, min_throughput) for family in searched}
    for done, candidate in enumerate(queue):
        progress(done, 2 * len(queue))
        shortlists[candidate.family].consider(candidate)
    kept = [each for shortlist in shortlists.values() for each in shortlist.best()]
    if not kept:
        warn(closest(searched, request))
    rows = []
    for done, measured in enumerate(kept):
        progress(len(kept) + done, 2 * len(kept))
        rows.append(_describe(measured, fail, range(seed, seed + fault_sets)))
    rows.sort(key=_shortcomings)
    return [replace(row, pareto=not any(_beats(other, row) for other in rows)) for row in rows]


def _worth_measuring(found: Sequence[Candidate], min_throughput: float) -> list[Candidate]:
    hopeful = [each for each in found if each.throughput_ceiling >= min_throughput]
    queue = [each for each in hopeful if each.work <= MAX_WORK]
    limit = f"nodes times links may be at most {MAX_WORK:,}"
    if hopeful and not queue:
        raise InputError(
            f"even {min(hopeful, key=lambda each: each.work).member.spec} is too large to measure: {limit}"
        )
    if len(queue) < len(hopeful):
        warn(f"{len(hopeful) - len(queue):,} of {len(hopeful):,} candidates are left out as too large: {limit}")
    if sum(each.work for each in queue) > _SLOW_WORK:
        warn(f"weighing {len(queue):,} large networks can take many minutes; naming fewer families saves time")
    return queue


def _describe(measured: Measured, fail: str | None, seeds: range) -> Design:
    candidate, member = measured.candidate, measured.candidate.member
    network = build(candidate)
    intact, larger = Faults.numbered(network), candidate.family.next_size(member, candidate.need)
    row = Design(
        network=member.spec,
        family=candidate.family.name,
        nodes=member.nodes,
        links=member.links,
        endpoints=member.endpoints,
        spare=member.endpoints - candidate.need.endpoints,
        ports=member.ports,
        cost=candidate.cost,
        diameter=measured.diameter,
        mean_distance=measured.mean_distance,
        throughput=measured.throughput,
        node_connectivity=node_connectivity(intact).size,
        link_connectivity=link_connectivity(intact).size,
        next_network=larger.spec if larger else None,
        next_endpoints=larger.endpoints if larger else None,
    )
    if fail is None:
        return row
    shares, throughputs = [], []
    for seed in seeds:
        faults = random_faults(network, fail, seed)
        connected = figures.endpoint_distances(faults).pairs
        shares.append(connected / (member.endpoints * (member.endpoints - 1)))
        throughputs.append(figures.throughput(faults) if connected else 0.0)
    return replace(row, availability=fmean(shares), throughput_under_faults=fmean(throughputs))


def _shortcomings(row: Design) -> tuple[float, float, float]:
    return row.cost, row.mean_distance, -row.throughput


def _beats(row: Design, other: Design) -> bool:
    ours, theirs = _shortcomings(row), _shortcomings(other)
    return ours != theirs and all(mine <= its for mine, its in zip(ours, theirs, strict=True))
