"""Finding the best members of one family, measuring as few as can be."""

from dataclasses import dataclass, field

from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.studies.design import figures
from faultroute.studies.design.candidates import Candidate
from faultroute.support.specs import Spec
from faultroute.topologies.building import build_topology


@dataclass(frozen=True)
class Measured:
    candidate: Candidate
    diameter: int
    mean_distance: float
    throughput: float


@dataclass
class Shortlist:
    """The best of the candidates considered so far. They must come cheapest first."""

    length: int
    min_throughput: float
    _admitted: list[Measured] = field(default_factory=list)

    def consider(self, candidate: Candidate) -> None:
        """Measure ever more closely, and stop as soon as a bound shows that the candidate would not be kept."""
        distance, ceiling = candidate.distance_floor, candidate.throughput_ceiling
        if not self._could_keep(distance, ceiling):
            return
        network = build(candidate)
        ceiling = min(ceiling, figures.cut_ceiling(network))
        if not self._could_keep(distance, ceiling):
            return
        intact, endpoints = Faults.numbered(network), candidate.member.endpoints
        distances = figures.endpoint_distances(intact)
        distance = figures.mean_distance(distances)
        ceiling = min(ceiling, figures.capacity_ceiling(candidate.member, distance))
        if distances.pairs < endpoints * (endpoints - 1) or not self._could_keep(distance, ceiling):
            return
        throughput = figures.throughput(intact)
        if self._could_keep(distance, throughput):
            self._admitted.append(Measured(candidate, distances.diameter or 0, distance, throughput))

    def best(self) -> list[Measured]:
        """Return the cheapest, the one with most throughput, the one with least distance, then the next cheapest."""
        if not self._admitted:
            return []
        ranked = [self._admitted[0], self.fastest(), self._shortest(), *self._admitted]
        return list(dict.fromkeys(ranked))[: self.length]

    def fastest(self) -> Measured:
        return max(self._admitted, key=lambda each: each.throughput)

    def _shortest(self) -> Measured:
        return min(self._admitted, key=lambda each: each.mean_distance)

    def _could_keep(self, distance: float, throughput: float) -> bool:
        return throughput >= self.min_throughput and (
            len(self._admitted) < self.length
            or throughput > self.fastest().throughput
            or distance < self._shortest().mean_distance
        )


def build(candidate: Candidate) -> Network:
    return build_topology(Spec.parse(candidate.member.spec))
