"""Many fault sets at once, as kernels take them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.support.arrays import Indices, Mask, read_only
from faultroute.support.compiling import kernel


@dataclass(frozen=True, eq=False)
class FaultSets:
    """Each row is one fault set. A dead node's links are dead too."""

    network: Network
    live_links: Mask
    live_nodes: Mask

    @classmethod
    def from_masks(cls, network: Network, live_links: Mask, live_nodes: Mask) -> "FaultSets":
        """Take over the masks, and fail the links of every dead node in them."""
        set_count = len(live_links)
        if (live_links.shape, live_nodes.shape) != ((set_count, network.link_count), (set_count, network.node_count)):
            raise ValueError("the masks need one row for each fault set, and one column for each link or node")
        if not live_nodes.all():
            _fail_links_of_dead_nodes(network.offsets, network.channel_links, live_links, live_nodes)
        return cls(network, read_only(live_links, np.bool_), read_only(live_nodes, np.bool_))

    @classmethod
    def of(cls, faults: Faults) -> "FaultSets":
        return cls(faults.network, faults.live_links[None], faults.live_nodes[None])

    def __len__(self) -> int:
        return len(self.live_links)

    def __iter__(self) -> Iterator[Faults]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> Faults:
        return Faults(self.network, ~self.live_links[row], ~self.live_nodes[row])


@kernel
def _fail_links_of_dead_nodes(offsets: Indices, channel_links: Indices, live_links: Mask, live_nodes: Mask) -> None:
    for row in range(len(live_nodes)):
        for node in range(live_nodes.shape[1]):
            if not live_nodes[row, node]:
                for channel in range(offsets[node], offsets[node + 1]):
                    live_links[row, channel_links[channel]] = False
