"""What to tell an architect when nothing fits."""

from collections.abc import Sequence
from dataclasses import replace

from faultroute.studies.design.candidates import MAX_PORTS, Candidate, Request, candidates
from faultroute.studies.design.search import QUICK_WORK, Shortlist
from faultroute.topologies.fitting import Family

_TRIES_PER_FAMILY = 8


def closest(families: Sequence[Family], request: Request) -> str:
    """Name the network that comes nearest in throughput or, if none even has the ports, in ports."""
    nothing = f"nothing holds {request.endpoints:,} endpoints on {request.ports}-port switches"
    if fitting := [found for family in families if (found := candidates(family, request))]:
        return f"{nothing} at a throughput of {request.min_throughput:g}; {_most_throughput(fitting)}"
    ports = request.ports
    while ports < MAX_PORTS:
        ports = min(2 * ports, MAX_PORTS)
        if found := [each for family in families for each in candidates(family, replace(request, ports=ports))]:
            member = min(found, key=lambda each: (each.member.ports, each.cost)).member
            return f"{nothing}; the closest is {member.spec}, which needs {member.ports} ports"
    return f"{nothing}, nor on any of up to {MAX_PORTS:,} ports"


def _most_throughput(fitting: list[list[Candidate]]) -> str:
    def by_promise(each: Candidate) -> tuple[float, float]:
        return -each.throughput_ceiling, -each.member.links / each.member.endpoints

    promising = [each for found in fitting for each in sorted(found, key=by_promise)[:_TRIES_PER_FAMILY]]
    shortlist = Shortlist(1, 0.0)
    for candidate in sorted(promising, key=lambda each: each.cost):
        if candidate.work <= QUICK_WORK:
            shortlist.consider(candidate)
    if shortlist.best():
        best = shortlist.fastest()
        return f"the closest found is {best.candidate.member.spec}, with {best.throughput:.3g}"
    hope = min(promising, key=by_promise)
    return f"the closest may be {hope.member.spec}, with at most {hope.throughput_ceiling:.3g}"
