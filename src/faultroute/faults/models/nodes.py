"""Nodes fail, chosen uniformly, and take their links with them."""

import numpy as np

from faultroute.faults.contract import Sampler
from faultroute.faults.subsets import fail_uniformly
from faultroute.graph.network import Network
from faultroute.support.arrays import Mask


def build(network: Network) -> Sampler:
    def draw(random: np.random.Generator, count: int, live_links: Mask, live_nodes: Mask) -> None:
        fail_uniformly(random, count, live_nodes)

    return Sampler(network.node_count, draw, "nodes")
