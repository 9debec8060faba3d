"""Counting the bits that routers hold."""

from faultroute.graph.network import Network
from faultroute.graph.ruler import BY_SEARCH, measuring_method


def bits_for(choices: int) -> int:
    """Return the bits that tell `choices` values apart.

    >>> [bits_for(choices) for choices in (1, 2, 4, 5)]
    [0, 1, 2, 3]
    """
    return max(choices - 1, 0).bit_length()


def most_ports(network: Network) -> int:
    return int(network.degrees.max())


def fault_free_table_bits(network: Network, bits_per_target: int) -> int:
    """Return the size of a table derived from fault-free distances: nothing, where geometry gives them."""
    return (network.node_count - 1) * bits_per_target if measuring_method(network) == BY_SEARCH else 0


def ranking_bits(network: Network) -> int:
    """Return the bits to know which own links work, and whether each leads nearer to a target, farther, or neither."""
    return most_ports(network) + fault_free_table_bits(network, bits_for(3 ** most_ports(network)))
