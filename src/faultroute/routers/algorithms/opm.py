"""Optimal path matrices: a promise of a minimal path for each distance and dimension. A reconstruction.

After Gao and Li.
"""

from faultroute.graph.network import Network
from faultroute.routers.algorithms._promise_rules import MATRIX
from faultroute.routers.algorithms._promises import State, declare, explain, make_state, prepare, step

__all__ = ["build", "declare", "explain", "prepare", "step"]


def build(network: Network) -> State:
    return make_state(network, MATRIX)
