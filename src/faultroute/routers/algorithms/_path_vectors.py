"""Node path vectors (Tian, Lu and Zhang).

After iteration i, a node's vector holds exactly the live distances of at most i. So one search gives any vector when
it is wanted, and no table of them is kept.
"""

import numpy as np

from faultroute.graph.ruler import FAR
from faultroute.graph.spreading import spread
from faultroute.routers.contract import Net, NodeNumber
from faultroute.support.arrays import Indices

_SHOWN_ENTRIES = 32


def live_distances(net: Net, node: int) -> Indices:
    """Return the converged vector of `node`, with `FAR` for the nodes that it cannot reach."""
    hops, queue = np.full(net.node_count(), FAR, np.int32), np.empty(net.node_count() + 1, np.int32)
    spread(net.offsets, net.neighbors, net.channel_links, net.live_links, node, FAR, hops, queue)
    return hops


def live_neighbors(net: Net, node: int) -> list[int]:
    return [net.neighbor(node, port) for port in range(net.degree(node)) if net.is_live(node, port)]


def describe_vectors(net: Net, node: int, target: int, horizon: int = FAR - 1) -> dict[str, object]:
    """Return the vector of `node`, if it is short enough to read, and its neighbors' entries for `target`."""
    own, to_target = live_distances(net, node), live_distances(net, target)
    shown = range(len(own)) if len(own) <= _SHOWN_ENTRIES else [target]
    return {
        "path vector": {NodeNumber(each): int(own[each]) for each in shown if own[each] <= horizon} or None,
        "neighbors' entries": {
            NodeNumber(each): int(to_target[each]) if to_target[each] <= horizon else None
            for each in live_neighbors(net, node)
        },
    }
