"""Extended optimal path matrices: path matrices that see every two-hop path. A reconstruction.

After Tian. Its row for two hops was chosen to give Table 3 of Tian, Lu and Zhang entry for entry.
"""

from faultroute.graph.network import Network
from faultroute.routers.algorithms._promises import MATRIX, State, declare, explain, make_state, prepare, step

__all__ = ["build", "declare", "explain", "prepare", "step"]


def build(network: Network) -> State:
    return make_state(network, MATRIX, extended=True)
