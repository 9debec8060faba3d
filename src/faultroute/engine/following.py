"""Following one message closely."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from faultroute.engine.pairs import Pairs
from faultroute.engine.walk_kernel import DROPPED, LOOPED
from faultroute.engine.walker import Walker
from faultroute.graph.fault_sets import FaultSets
from faultroute.graph.faults import Faults
from faultroute.graph.naming import Place
from faultroute.graph.net import Net, make_net
from faultroute.routers.contract import NOTE_COUNT, Message
from faultroute.routers.loading import Router


@dataclass(frozen=True)
class Trail:
    ending: int
    """`DELIVERED`, `DROPPED` or `LOOPED`, whether or not the target could be reached."""
    channels: list[int]
    loop_start: int | None = None
    """The hop that the message was about to repeat when the trail ends."""


@dataclass(frozen=True)
class Sighting:
    """A message as it leaves a node."""

    header: list[int]
    lane: int
    notes: int
    stores: dict[str, Any]


def follow(router: Router, faults: Faults, source: Place, target: Place, *, interpret: bool = False) -> Trail:
    """Walk one message, even to a target that it cannot reach. A loop is cut at its first repeat."""
    if not faults.live_nodes[source.node]:
        return Trail(DROPPED, [])
    walker = Walker(router, make_net(faults), interpret=interpret, keep_words=True)
    walks = walker.walk(FaultSets.of(faults), Pairs.between(source, target), np.ones((1, 1), np.bool_), trace=True)
    ending, channels = int(walks.outcomes[0, 0]), walks.channels.tolist()
    if ending == LOOPED:
        first_seen: dict[tuple[int, ...], int] = {}
        for hop, (channel, words) in enumerate(zip(channels, walks.words.tolist(), strict=True)):
            if (earlier := first_seen.setdefault((channel, *words), hop)) < hop:
                return Trail(ending, channels[:hop], earlier)
    return Trail(ending, channels)


def sightings(router: Router, faults: Faults, source: Place, target: Place) -> list[Sighting]:
    """Walk one message in plain Python, and look at it and at the node after each step."""
    seen = []
    explain = router.explain or _rows_of_node

    def step(net: Net, state: Any, message: Message, node: int, arrival: int) -> int:
        port = router.functions.step(net, state, message, node, arrival)
        stores = copy.deepcopy(explain(net, state, message, node))
        seen.append(Sighting(message.header.tolist(), message.lane(), int(message.words[NOTE_COUNT]), stores))
        return port

    follow(replace(router, functions=router.functions._replace(step=step)), faults, source, target, interpret=True)
    return seen


def _rows_of_node(net: Net, state: Any, message: Message, node: int) -> dict[str, Any]:
    """For a router with no `explain`: the node's row of each array that has one row for each node."""
    if getattr(state, "__module__", "").startswith("faultroute."):
        return {}
    members = state if isinstance(state, tuple) else (state,)
    names = getattr(state, "_fields", None) or [f"state[{position}]" for position in range(len(members))]
    return {
        name if isinstance(state, tuple) else "state": member[node].tolist()
        for name, member in zip(names, members, strict=True)
        if isinstance(member, np.ndarray) and member.shape[:1] == (net.node_count(),)
    }
