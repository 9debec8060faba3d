"""Building a family's member from its spec."""

import inspect
from dataclasses import replace

from faultroute.graph.network import Network
from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.specs import Spec, convert
from faultroute.support.user_code import blamed_on, is_user_module

FAMILIES = Catalog("topology", "faultroute.topologies.families")


def build_topology(spec: Spec) -> Network:
    """Call the family's ``build``. ``hosts=P`` attaches hosts to every switch, unless the family places them itself."""
    family = FAMILIES.resolve(spec)
    if not hasattr(family, "build"):
        raise InputError(f"{spec.name} defines no build function")
    options = dict(spec.options)
    hosts = None if "hosts" in inspect.signature(family.build).parameters else options.pop("hosts", None)
    arguments = replace(spec, options=options).bind(family.build)
    with blamed_on(family.__file__ if is_user_module(family) else None):
        network = family.build(**arguments)
    if not isinstance(network, Network):
        raise InputError(f"build in {spec.name} must return a faultroute.Network, got {type(network).__name__}")
    network = network.renamed(spec.text)
    return network if hosts is None else network.with_hosts(convert(hosts, int, f"{spec.text}: hosts"))
