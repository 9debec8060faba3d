"""Shared-risk groups fail, chosen uniformly: the racks, power feeds or conduits that a file lists."""

from pathlib import Path

import numpy as np

from faultroute.faults.contract import Sampler
from faultroute.faults.models._group_file import read_groups
from faultroute.faults.parts import Parts
from faultroute.faults.subsets import fail_uniformly
from faultroute.graph.network import Network
from faultroute.support.arrays import Mask


def build(network: Network, file: Path) -> Sampler:
    """Each row of `file` has a group's name, and then one node, or the two ends of a link."""
    groups = parts(network, file)

    def draw(random: np.random.Generator, count: int, live_links: Mask, live_nodes: Mask) -> None:
        working = groups.all_but([], rows=len(live_links))
        fail_uniformly(random, count, working)
        groups.strike(working, live_links, live_nodes)

    return Sampler(len(groups), draw, groups.unit)


def parts(network: Network, file: Path) -> Parts:
    groups = read_groups(network, file)
    starts = np.cumsum([0, *map(len, groups.values())])
    return Parts(network, "groups", starts, np.concatenate([*groups.values()], dtype=np.int64), list(groups))
