"""One fault set, from names."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph.faults import Faults
from faultroute.graph.naming import Name, find_channel, find_links, find_node
from faultroute.support.arguments import one_or_many
from faultroute.support.errors import InputError


def fail(
    network: NetworkLike,
    *,
    nodes: Iterable[Name] = (),
    links: Iterable[tuple[Name, Name]] = (),
    ports: Iterable[tuple[Name, int]] = (),
    file: str | PathLike[str] | None = None,
    random: str | None = None,
    seed: int = 0,
) -> Faults:
    """Return the union of the faults named.

    `links` fails every cable between two switches and `ports` one cable. `file` has a node or a link on each row.
    `random` is a fault model with a rate or a count, such as ``"links:0.05"``, drawn from `seed`.

    >>> fail("hypercube:3", nodes=["000"], links=[("110", "111")])
    <Faults in hypercube:3: 1 links, 1 nodes>
    """
    network = load_network(network)
    links, ports = _pairs(links, "links", '[("a", "b")]'), _pairs(ports, "ports", '[("a", 3)]')
    dead_links = [link for ends in links for link in find_links(network, *ends)]
    dead_links += [network.channel_links[find_channel(network, name, port)] for name, port in ports]
    dead_nodes = [find_node(network, name) for name in one_or_many(nodes)]
    faults = Faults.numbered(network, links=dead_links, nodes=dead_nodes)
    if file is not None:
        from faultroute.faults.listing import read_fault_file

        faults |= read_fault_file(network, Path(file))
    if random is not None:
        from faultroute.faults.sampling import random_faults

        faults |= random_faults(network, str(random), seed)
    return faults


def _pairs(given: Iterable[Any], what: str, example: str) -> list[tuple[Any, Any]]:
    pairs = [tuple(one_or_many(pair)) for pair in one_or_many(given)]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"{what} must be a list of pairs, such as {example}")
    return pairs
