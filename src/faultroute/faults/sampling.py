"""A fault model bound to a network: rates, random streams and batches of fault sets."""

import hashlib
import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from faultroute.faults.contract import Sampler
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.support.arrays import Mask
from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.recipes import Recipe
from faultroute.support.specs import Spec, convert

MODELS = Catalog("fault model", "faultroute.faults.models")

Rate = float | Decimal | Fraction | str


@dataclass(frozen=True)
class FaultModel:
    network: Network
    sampler: Sampler
    name: str
    canonical: str
    """The model and its options, however they were spelled."""
    identity: str
    """Changes with the model's source too."""

    @classmethod
    def load(cls, network: Network, spec: str) -> "FaultModel":
        if not isinstance(spec, str):
            raise InputError(f"faults must name a fault model here, such as 'links', got {spec!r}")
        return cls.of(network, Recipe.of(MODELS, Spec.parse(spec)))

    @classmethod
    def of(cls, network: Network, recipe: Recipe) -> "FaultModel":
        return cls(network, recipe.build(network), recipe.text, recipe.canonical, recipe.identity)

    def count_at(self, rate: Rate) -> int:
        """Return floor(rate * population + 1/2), with the rate read as the decimal that was typed."""
        count = math.floor(parse_rate(rate) * self.sampler.population + Fraction(1, 2))
        self.check_count(count)
        return count

    def rate_of(self, count: int) -> float:
        self.check_count(count)
        return count / max(self.sampler.population, 1)

    def check_count(self, count: int) -> None:
        if not 0 <= count <= self.sampler.population:
            population = f"{self.sampler.population:,} {self.sampler.unit}"
            raise InputError(f"the fault count must be from 0 to the {population} of {self.network.name}, got {count}")
        if self.sampler.check:
            self.sampler.check(count)

    def stream(self, seed: int, count: int, batch: int) -> np.random.Generator:
        """Return a batch's own random stream, which nothing else in a run can affect."""
        key = f"{seed} {self.network.fingerprint} {self.canonical} {count} {batch}"
        return np.random.Generator(np.random.PCG64(int.from_bytes(hashlib.sha256(key.encode()).digest())))

    def draw(self, random: np.random.Generator, count: int, set_count: int) -> FaultSets:
        """Draw `set_count` fault sets of `count` faults each."""
        return FaultSets.from_masks(self.network, *self._masks(random, count, set_count))

    def draw_one(self, count: int, seed: int) -> Faults:
        live_links, live_nodes = self._masks(self.stream(seed, count, 0), count, 1)
        return Faults(self.network, ~live_links[0], ~live_nodes[0])

    def _masks(self, random: np.random.Generator, count: int, set_count: int) -> tuple[Mask, Mask]:
        self.check_count(count)
        live_links = np.ones((set_count, self.network.link_count), np.bool_)
        live_nodes = np.ones((set_count, self.network.node_count), np.bool_)
        self.sampler.draw(random, count, live_links, live_nodes)
        return live_links, live_nodes


def parse_rate(rate: Rate) -> Fraction:
    try:
        exact = Fraction(str(rate))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"a fault rate must be a number from 0 to 1, got {rate!r}") from None
    if not 0 <= exact <= 1:
        raise InputError(f"a fault rate must be from 0 to 1, got {rate}")
    return exact


def random_faults(network: Network, spec: str, seed: int) -> Faults:
    """Draw one fault set from a model's spec with a rate, ``links:0.05``, or with a count, ``nodes:count=3``."""
    parsed = Spec.parse(spec)
    options = dict(parsed.options)
    count = options.pop("count", None)
    if count is None and not parsed.values:
        MODELS.resolve(parsed)
        raise InputError(f"{spec}: give a rate, as in {parsed.name}:0.05, or a count, as in {parsed.name}:count=3")
    values = parsed.values[1:] if count is None else parsed.values
    model = FaultModel.of(network, Recipe.of(MODELS, replace(parsed, values=values, options=options)))
    return model.draw_one(model.count_at(parsed.values[0]) if count is None else convert(count, int, "count"), seed)
