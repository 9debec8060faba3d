"""Choosing the hosts that send, in a network that may have to be loaded first."""

from faultroute.formats.loading import NetworkLike, load_network
from faultroute.graph import selection
from faultroute.graph.network import Network
from faultroute.graph.selection import Patterns


def select_hosts(network: NetworkLike, *, include: Patterns = (), exclude: Patterns = ()) -> Network:
    """Return `network` with only the hosts that match `include`, and not `exclude`, sending and receiving.

    A pattern has the shell's wildcards, ignores case, and must fit a host's whole name or one word of it.
    Where no host fits so, it may fit any part of a name.

    >>> len(select_hosts("torus:3x3,hosts=2", include="*/h0").endpoint_hosts)
    9
    """
    return selection.select_hosts(load_network(network), include, exclude)
