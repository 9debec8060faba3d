"""What is kept of a run of batches: integers that add up, from which every figure and its interval follow."""

import operator
from dataclasses import dataclass

import numpy as np

from faultroute.engine.counts import RATIOS, TALLIED, Counts
from faultroute.support.arrays import Integers

PRODUCTS = tuple(
    dict.fromkeys(pair for top, base in RATIOS.values() for pair in ((top, top), (top, base), (base, base)))
)
_LEFT, _RIGHT = ([TALLIED.index(name) for name in names] for names in zip(*PRODUCTS, strict=True))


@dataclass(frozen=True)
class Sums:
    batches: int = 0
    fault_sets: int = 0
    reachable_sets: int = 0
    """The fault sets that had at least one reachable message."""
    deadlock_sets: int = 0
    counts: Counts = Counts()  # noqa: RUF009
    products: tuple[int, ...] = (0,) * len(PRODUCTS)
    """For each pair of counts in `PRODUCTS`, the sum over fault sets of their product."""

    @classmethod
    def of_batch(cls, per_set: Integers, deadlock_sets: int) -> "Sums":
        fits = int(per_set.max()) ** 2 * len(per_set) < 2**63
        exact = per_set if fits else per_set.astype(object)
        products = tuple((exact.T @ exact)[_LEFT, _RIGHT].tolist())
        reachable_sets = int(np.count_nonzero(per_set[:, TALLIED.index("reachable")]))
        return cls(1, len(per_set), reachable_sets, deadlock_sets, Counts.total(per_set), products)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.batches + other.batches,
            self.fault_sets + other.fault_sets,
            self.reachable_sets + other.reachable_sets,
            self.deadlock_sets + other.deadlock_sets,
            self.counts + other.counts,
            tuple(map(operator.add, self.products, other.products)),
        )

    def product(self, left: str, right: str) -> int:
        return self.products[PRODUCTS.index((left, right))]
