"""The OpenSM files that put the traffic to each destination on its lane."""

import numpy as np

from faultroute.fabric.tables import ForwardingTables, lid_owners

_SERVICE_LEVELS = 16
_GUIDS_PER_LINE = 4
_ARBITRATION_WEIGHT = 64


def format_qos_policy(tables: ForwardingTables) -> str:
    """Return input for ``opensm -Q -Y``: path records to a port carry its lane as their service level."""
    owners = lid_owners(tables.network)
    guids, lanes = owners.guids[owners.lids], tables.lanes[owners.lids]
    groups, levels, rules = [], _block("qos-level", ["name: DEFAULT", "sl: 0"]), []
    for lane in np.unique(lanes[lanes > 0]).tolist():
        members = [f"0x{guid:016x}" for guid in np.unique(guids[lanes == lane]).tolist()]
        rows = [members[start : start + _GUIDS_PER_LINE] for start in range(0, len(members), _GUIDS_PER_LINE)]
        groups += _block("port-group", [f"name: lane{lane}", *(f"port-guid: {', '.join(row)}" for row in rows)])
        levels += _block("qos-level", [f"name: sl{lane}", f"sl: {lane}"])
        rules += _block("qos-match-rule", [f"destination: lane{lane}", f"qos-level-name: sl{lane}"])
    sections = {"port-groups": groups, "qos-levels": levels, "qos-match-rules": rules}
    return "\n".join("\n".join(_block(name, lines)) + "\n" for name, lines in sections.items() if lines)


def format_qos_options(lane_count: int) -> str:
    """Return input for ``opensm -F``: service level n is lane n, and the lanes take equal turns.

    OpenSM's own arbitration would put lane 0 ahead of the others.
    """
    options = {
        "qos_max_vls": lane_count,
        "qos_high_limit": 0,
        "qos_vlarb_high": "0:0",
        "qos_vlarb_low": ",".join(f"{lane}:{_ARBITRATION_WEIGHT}" for lane in range(lane_count)),
        "qos_sl2vl": ",".join(str(level % lane_count) for level in range(_SERVICE_LEVELS)),
    }
    return "".join(f"{name} {value}\n" for name, value in options.items())


def _block(name: str, lines: list[str]) -> list[str]:
    return [name, *(f"    {line}" for line in lines), f"end-{name}"]
