"""The stochastic routing algorithm: steers through a cube by its neighbors' routing probabilities.

From Lam, Bui, Hirai and Kaneko, "Stochastic link-fault-tolerant routing in hypercubes". It draws no random numbers.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from faultroute.analysis.embedding import as_cube
from faultroute.graph.network import Network
from faultroute.routers.algorithms._probabilities import (
    Probabilities,
    denominators,
    forget,
    level_around,
    make_probabilities,
    probability,
)
from faultroute.routers.contract import DROP, Declaration, Message, Net, NodeNumber
from faultroute.routers.prices import most_ports
from faultroute.support.arrays import Floats, Integers
from faultroute.support.intrinsics import popcount


class State(NamedTuple):
    dimension: int
    addresses: Integers
    table: Probabilities
    spare_shift: int


def build(network: Network, spare: Literal["listing", "prose"] = "listing") -> State:
    """At distance h, the paper's listing ranks spare neighbors by level h - 1, and its prose by level h + 1."""
    cube = as_cube(network)
    table = make_probabilities(network, cube)
    return State(cube.dimension, cube.node_addresses(network), table, -1 if spare == "listing" else 1)


def declare(network: Network, state: State) -> Declaration:
    per_neighbor = sum(denominator.bit_length() for denominator in denominators(state.dimension)[1:])
    return Declaration(
        knows="summaries", state_bits=most_ports(network) * per_neighbor, header_bits=0, rounds=state.dimension
    )


def prepare(net: Net, state: State) -> None:
    forget(state.table)


def step(net: Net, state: State, message: Message, node: int, arrival: int) -> int:
    preferred = state.addresses[node] ^ state.addresses[message.target]
    distance = popcount(preferred)
    for dimensions, level in ((preferred, distance - 1), (~preferred, distance + state.spare_shift)):
        if level <= state.dimension:
            port = _best_port(net, state, node, dimensions, level_around(state.table, net.live_links, node, level))
            if port != DROP:
                return port
    return DROP


def explain(net: Net, state: State, message: Message, node: int) -> dict[str, Any]:
    distance = popcount(state.addresses[node] ^ state.addresses[message.target])
    scores: dict[str, Any] = {}
    for port in range(net.degree(node)):
        neighbor = net.neighbor(node, port)
        nearer = popcount(state.addresses[neighbor] ^ state.addresses[message.target]) < distance
        level = distance - 1 if nearer else distance + state.spare_shift
        score = probability(state.table, net.live_links, neighbor, node, level) if net.is_live(node, port) else None
        scores.setdefault(f"{'preferred' if nearer else 'spare'} P{level}", {})[NodeNumber(neighbor)] = score
    return dict(sorted(scores.items()))


def _best_port(net: Net, state: State, node: int, dimensions: int, scores: Floats) -> int:
    """Return the live port along one of `dimensions` with the best score, in the lowest dimension on a tie."""
    best, best_score, best_bit = DROP, -1.0, 0
    for port in range(net.degree(node)):
        neighbor = np.uintp(net.neighbor(node, port))
        bit = (state.addresses[node] ^ state.addresses[neighbor]) & dimensions
        score = scores[np.uint32(state.table.slots[neighbor])]
        better = (score > best_score) | ((score == best_score) & (bit < best_bit))
        if net.is_live(node, port) & (bit != 0) & better:
            best, best_score, best_bit = port, score, bit
    return best
