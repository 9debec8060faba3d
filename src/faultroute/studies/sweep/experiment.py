"""The identity of one router at one fault count."""

from dataclasses import dataclass
from functools import cached_property

from faultroute.graph.network import Network
from faultroute.support.hashing import content_hash

EDITABLE_PARTS = ("network", "router", "faults")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Batches of equal `key` and number have equal counts, wherever and whenever they ran."""

    network: str
    router: str
    faults: str
    rate: float
    fault_count: int
    seed: int
    pairs_per_set: int
    sets_per_batch: int
    deadlock_checked: bool
    nodes: int
    state_bits: int | None
    header_bits: int | None
    rounds: int | None
    network_id: str
    router_id: str
    faults_id: str

    def part(self, which: str) -> tuple[str, str]:
        """Return the name and the identity of one of the `EDITABLE_PARTS`."""
        return getattr(self, which), getattr(self, f"{which}_id")

    @cached_property
    def key(self) -> str:
        sampling = self.seed, self.pairs_per_set, self.sets_per_batch, self.deadlock_checked
        return "e" + content_hash([self.network_id, self.router_id, self.faults_id, self.fault_count, *sampling])


def network_identity(network: Network) -> str:
    """Hash all that a router or a fault model could read."""
    labels = network.labels if isinstance(network.labels, tuple) else None
    return content_hash([network.fingerprint, network.geometry, network.fabric, labels])
