"""Choosing the hosts that send, by name."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from faultroute.graph.network import Network
from faultroute.support.arrays import Mask
from faultroute.support.errors import InputError, warn

Patterns = str | Iterable[str]


def select_hosts(network: Network, include: Patterns = (), exclude: Patterns = ()) -> Network:
    """Return `network` with only the hosts that match `include`, and not `exclude`, sending and receiving.

    A pattern has the shell's wildcards, ignores case, and must fit a host's whole name or one word of it.
    Where no host fits so, it may fit any part of a name.
    """
    include, exclude = ([each] if isinstance(each, str) else list(each) for each in (include, exclude))
    if not include and not exclude:
        return network
    if not network.hosts:
        raise InputError(f"{network.name} has no hosts to include or exclude")
    labels = [label.casefold() for label in network.hosts.labels]
    hint = f"names look like {network.hosts.labels[-1]!r}"
    sending = np.zeros(len(labels), np.bool_) if include else network.hosts.sending.copy()
    for pattern in include:
        if not (matched := _matching(labels, pattern)).any():
            raise InputError(f"no host of {network.name} matches {pattern!r}; {hint}")
        sending |= matched
    for pattern in exclude:
        if not (matched := _matching(labels, pattern)).any():
            warn(f"no host of {network.name} matches {pattern!r}, so it excludes nothing; {hint}")
        sending &= ~matched
    if sending.sum() < 2:
        raise InputError(f"traffic needs two hosts, and this choice leaves {sending.sum()} of {len(labels):,}")
    return replace(network, hosts=replace(network.hosts, sending=sending))


def _matching(labels: list[str], pattern: str) -> Mask:
    pattern = pattern.strip().casefold()
    whole, part = (re.compile(fnmatch.translate(each)).match for each in (pattern, f"*{pattern}*"))
    matched = [label == pattern or any(map(whole, [label, *label.split()])) for label in labels]
    return np.array(matched if any(matched) or not pattern else [bool(part(label)) for label in labels])
