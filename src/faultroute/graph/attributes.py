"""Hosts and coordinates as the node attributes that graph files and NetworkX carry."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from faultroute.graph.geometry import Positions
from faultroute.graph.network import Network
from faultroute.support.arrays import read_only
from faultroute.support.limits import MAX_HOSTS

_AXES = (("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("x", "y"))


def node_attributes(network: Network) -> list[dict[str, Any]]:
    """Return each node's number of ``hosts``, if the network has any, and its ``x`` and ``y``, if they are known."""
    nodes: list[dict[str, Any]] = [{} for _ in range(network.node_count)]
    if network.hosts:
        for node, count in zip(nodes, np.bincount(network.hosts.nodes, minlength=len(nodes)).tolist(), strict=True):
            node["hosts"] = count
    if isinstance(network.geometry, Positions):
        for node, (x, y) in zip(nodes, network.geometry.points.tolist(), strict=True):
            if math.isfinite(x) and math.isfinite(y):
                node.update(x=x, y=y)
    return nodes


def with_node_attributes(network: Network, attributes: Sequence[Mapping[Any, Any]]) -> Network:
    """Return `network` with the hosts and coordinates that its nodes' attributes give, in any letter case."""
    if not any(attributes):
        return network
    nodes = [{str(key).lower(): value for key, value in node.items()} for node in attributes]
    points = read_only([_point(node) for node in nodes], np.float64)
    if not np.isnan(points).all():
        network = replace(network, geometry=Positions(points))
    counts = [_host_count(node.get("hosts")) for node in nodes]
    return network.with_hosts(counts) if any(counts) else network


def _point(node: Mapping[str, Any]) -> tuple[float, float]:
    pairs = [(node[across], node[up]) for across, up in _AXES if across in node and up in node]
    position = node.get("pos", ())
    for pair in (*pairs, position.rstrip("!").split(",") if isinstance(position, str) else position):
        try:
            x, y = float(pair[0]), float(pair[1])
        except (ValueError, TypeError, LookupError):
            continue
        if math.isfinite(x) and math.isfinite(y):
            return x, y
    return math.nan, math.nan


def _host_count(value: Any) -> int:
    """Other programs may use the name for something else, such as a list; only a whole number counts."""
    try:
        count = float(value)
    except (ValueError, TypeError):
        return 0
    return min(int(count), MAX_HOSTS + 1) if count.is_integer() and count > 0 else 0
