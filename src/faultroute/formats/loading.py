"""Turning a spec or a path into a network."""

import difflib
import os
import re
from contextlib import suppress
from pathlib import Path

from faultroute.formats.network_files import read_network
from faultroute.graph.network import LoadedFrom, Network
from faultroute.support.errors import InputError
from faultroute.support.specs import Spec
from faultroute.topologies.building import FAMILIES, build_topology

NetworkLike = Network | str | os.PathLike[str]

_FAMILY_NAME = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:$|[,:](?![/\\]))")


def load_network(network: NetworkLike, *, format: str | None = None) -> Network:
    """Return the network that a spec such as ``"torus:8x8"`` or a file's path names. A network is returned as it is.

    A file may be gzipped, and ``"-"`` is standard input. Its `format` is recognized unless it is given.

    >>> load_network("torus:4x4")
    <Network torus:4x4: 16 nodes, 32 links, 0 hosts>
    """
    if isinstance(network, Network):
        return network
    if not isinstance(network, str | os.PathLike):
        hint = "; Network.from_networkx converts it" if hasattr(network, "edges") else ""
        raise InputError(f"a network is a spec, a path or a Network, not a {type(network).__name__}{hint}")
    text = os.fspath(network)
    if not text.strip():
        raise InputError("the network's name is empty; give a file, or a spec such as torus:8x8")
    loaded = build_topology(Spec.parse(text)) if is_spec(text) else read_network(Path(text), format)
    return loaded.renamed(loaded.name, LoadedFrom(text, format))


def is_spec(text: str) -> bool:
    """Tell a spec, even a mistyped one, from the path of a file, even a missing one."""
    if Spec.parse(text.partition(",")[0]).is_user_file:
        return True
    with suppress(OSError):
        if Path(text).exists() and not Path(text).is_dir():
            return False
    family = _FAMILY_NAME.match(text)
    if not family:
        return False
    has_values = family[1] != text.strip()
    return has_values or bool(difflib.get_close_matches(family[1].lower(), FAMILIES.names(), cutoff=0.75))
