"""Building a family's member from its spec."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from faultroute.graph.network import Network
from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.limits import check_size
from faultroute.support.specs import Spec, convert
from faultroute.support.user_code import blamed_on, is_user_module
from faultroute.topologies.contract import Member, at_least

FAMILIES = Catalog("topology", "faultroute.topologies.families")

MAX_BUILT_NODES = 2**16
"""How far a family is followed if its members must be built to be known."""
_PATIENCE = 256


def build_topology(spec: Spec) -> Network:
    """Call the family's ``build``. ``hosts=P`` attaches hosts to every switch, unless the family places them itself."""
    family = FAMILIES.resolve(spec)
    if not hasattr(family, "build"):
        raise InputError(f"{spec.name} defines no build function")
    options = dict(spec.options)
    hosts = None
    if "hosts" in options and "hosts" not in inspect.signature(family.build).parameters:
        hosts = convert(options.pop("hosts"), int, f"{spec.text}: hosts")
    arguments = replace(spec, options=options).bind(family.build)
    if hosts is not None:
        at_least(spec.name, 0, hosts=hosts)
        if not is_user_module(family):
            _check_room(spec, family.member, arguments, hosts)
    with blamed_on(family.__file__ if is_user_module(family) else None):
        network = family.build(**arguments)
    if not isinstance(network, Network):
        raise InputError(f"build in {spec.name} must return a faultroute.Network, got {type(network).__name__}")
    network = network.renamed(spec.text)
    return network if hosts is None else network.with_hosts(hosts)


def _check_room(spec: Spec, member: Callable[..., Member], arguments: dict[str, Any], hosts: int) -> None:
    """Refuse too many hosts before the switches are built."""
    nodes = member(**{name: arguments[name] for name in inspect.signature(member).parameters}).nodes
    check_size(spec.text, nodes=nodes, hosts=nodes * hosts)


def built_members(family: Spec) -> Iterator[Network]:
    """Build ever larger members, by counting up the first parameter. `family` gives the others.

    A value that the family refuses, or that gives no more nodes than the last, is passed over.
    """
    module = FAMILIES.resolve(family)
    if hasattr(module, "build"):
        family.bind(module.build, skip=1)
    rest = [*family.values, *(f"{key}={value}" for key, value in family.options.items())]
    largest = last_success = 0
    for value in count(1):
        problem = InputError(f"{family.text} does not grow past {largest:,} nodes as its first parameter counts up")
        try:
            network = build_topology(Spec.parse(f"{family.name}:{','.join([str(value), *rest])}"))
        except InputError as refusal:
            if largest and not isinstance(refusal.__cause__, ValueError | None):
                raise
            problem = refusal
        else:
            if network.node_count > largest:
                largest, last_success = network.node_count, value
                yield network
        if value - last_success >= _PATIENCE:
            raise problem
