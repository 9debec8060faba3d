"""Local failover over k spanning trees that share no channel, which survives any k - 1 link faults.

The header holds a home tree. At a dead link on it, the message bounces onto the tree that owns the same link in the
other direction. If there is none, or that tree meets a dead link too, the next tree becomes home.
After Chiesa et al., "On the resiliency of static forwarding tables".
"""

from typing import Any, NamedTuple

import numpy as np

from faultroute.analysis.connectivity import link_connectivity
from faultroute.graph.faults import Faults
from faultroute.graph.network import Network
from faultroute.routers.algorithms._spanning_trees import NO_TREE, Nursery, Owners, make_nursery, plant
from faultroute.routers.contract import DROP, NO_PORT, Declaration, Message, Net, NodeNumber
from faultroute.routers.prices import bits_for, most_ports
from faultroute.support.arrays import Indices
from faultroute.support.errors import InputError
from faultroute.support.intrinsics import wide
from faultroute.support.limits import check_table

_HOME = 0
_REMEMBERED_OWNERS = 2**27


class State(NamedTuple):
    """The trees of each target, built on first use. Row ``target % rows`` holds those of the last such target."""

    tree_count: int
    row_targets: Indices
    owners: Owners
    shallowest: Owners
    """The tree in which each node is nearest to the target."""
    nursery: Nursery


def build(network: Network, trees: int | None = None) -> State:
    """By default there are as many `trees` as there can be: the fewest links whose loss would split the network."""
    most = max(link_connectivity(Faults.numbered(network)).size, 1)
    count = most if trees is None else trees
    if not 1 <= count <= most:
        raise InputError(f"trees must be from 1 to {most}, which is all that {network.name} has room for; got {count}")
    check_table("one target's trees", 12 * count * network.node_count)
    channel_count = len(network.neighbors)
    rows = min(max(_REMEMBERED_OWNERS // (channel_count + network.node_count), 1), network.node_count)
    owners, shallowest = (np.empty((rows, size), np.int16) for size in (channel_count, network.node_count))
    return State(count, np.full(rows, -1, np.int32), owners, shallowest, make_nursery(network, count))


def declare(network: Network, state: State) -> Declaration:
    # For each target, a node knows the tree that leaves and the tree that arrives by each port, and where to start.
    per_target = 2 * most_ports(network) * bits_for(state.tree_count + 1) + bits_for(state.tree_count)
    return Declaration(
        knows="neighborhood",
        state_bits=most_ports(network) + (network.node_count - 1) * per_target,
        header_bits=bits_for(state.tree_count),
        rounds=0,
        survives_links=state.tree_count - 1,
    )


def launch(net: Net, state: State, message: Message) -> None:
    row = message.target % len(state.row_targets)
    if state.row_targets[row] != message.target:
        plant(state.nursery, message.target, state.owners[row], state.shallowest[row])
        state.row_targets[row] = message.target
    message.header[_HOME] = state.shallowest[row, message.source]


def step(net: Net, state: State, message: Message, node: int, arrival: int) -> int:
    owners = state.owners[message.target % len(state.row_targets)]
    home = wide(message.header[_HOME])
    tree = home if arrival == NO_PORT else _arriving_tree(net, owners, node, arrival)
    for _ in range(2 * state.tree_count + 1):
        port = _port_of(net, owners, node, tree)
        if port == DROP or net.is_live(node, port):
            message.header[_HOME] = home
            return port
        tree = _arriving_tree(net, owners, node, port) if tree == home else NO_TREE
        if tree == NO_TREE:
            tree = home = (home + 1) % state.tree_count
    return DROP


def explain(net: Net, state: State, message: Message, node: int) -> dict[str, Any]:
    owners = state.owners[message.target % len(state.row_targets)]
    ports = {tree: _port_of(net, owners, node, tree) for tree in range(state.tree_count)}
    return {
        "home tree": int(message.header[_HOME]),
        "parent in each tree": {
            tree: NodeNumber(net.neighbor(node, port)) for tree, port in ports.items() if port != DROP
        },
    }


def _port_of(net: Net, owners: Owners, node: int, tree: int) -> int:
    for port in range(net.degree(node)):
        if owners[net.channel(node, port)] == tree:
            return port
    return DROP


def _arriving_tree(net: Net, owners: Owners, node: int, port: int) -> int:
    return wide(owners[net.reverse[net.channel(node, port)]])
