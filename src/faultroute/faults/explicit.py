"""One fault set, from names."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph.faults import Faults
from faultroute.graph.naming import Name, find_channel, find_links, find_node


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
    dead_links = [link for ends in links for link in find_links(network, *ends)]
    dead_links += [network.channel_links[find_channel(network, name, port)] for name, port in ports]
    dead_nodes = [find_node(network, name) for name in ([nodes] if isinstance(nodes, str) else nodes)]
    faults = Faults.numbered(network, links=dead_links, nodes=dead_nodes)
    if file is not None:
        from faultroute.faults.listing import read_fault_file

        faults |= read_fault_file(network, Path(file))
    if random is not None:
        from faultroute.faults.sampling import random_faults

        faults |= random_faults(network, random, seed)
    return faults
