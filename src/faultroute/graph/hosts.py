"""The hosts attached to a network's switches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultroute.support.arrays import Indices, Mask, read_only
from faultroute.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Hosts:
    nodes: Indices
    """The switch of each host."""
    labels: Sequence[str]
    sending: Mask
    """Which hosts send and receive traffic. A switch's built-in aggregation node, for one, does not."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", read_only(self.nodes, np.int32))
        object.__setattr__(self, "sending", read_only(self.sending, np.bool_))
        if not len(self.nodes) == len(self.labels) == len(self.sending):
            raise InputError("every host needs one switch, one label and one sending flag")

    def __len__(self) -> int:
        return len(self.nodes)


NO_HOSTS = Hosts(np.empty(0, np.int32), (), np.empty(0, np.bool_))
