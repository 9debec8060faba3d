"""Putting bad table entries into words."""

from faultroute.engine.dependencies import NO_CHANNEL
from faultroute.engine.table_routes import BadEntries, TableRoutes
from faultroute.engine.table_trees import Stop
from faultroute.fabric.tables import TO_SELF, ForwardingTables, port_channels
from faultroute.graph.naming import label_of
from faultroute.studies.audit.results import Finding
from faultroute.support.arrays import Indices


def entry_findings(tables: ForwardingTables, routes: TableRoutes) -> tuple[Finding, ...]:
    """Return one finding for each switch, port and kind of failure; those that lose most pairs come first."""
    network, channels = tables.network, port_channels(tables.network, NO_CHANNEL)
    findings = []
    for entries in sorted(routes.bad_entries.values(), key=lambda each: (-each.pairs, each.node, each.port)):
        lid = entries.first_lid
        lids = f"LID {lid} ({label_of(network, routes.owner(lid))})" if lid else "a port that has no LID"
        more = f" and {entries.count - 1:,} more" if entries.count > 1 else ""
        findings.append(
            Finding(
                kind=entries.stop.name.lower().replace("_", " "),
                switch=network.labels[entries.node],
                port=None if entries.stop == Stop.MISSING_ENTRY else entries.port,
                detail=lids + more + _fate(tables, channels, entries),
                pairs=entries.pairs,
            )
        )
    return tuple(findings)


def _fate(tables: ForwardingTables, channels: Indices, entries: BadEntries) -> str:
    if entries.stop == Stop.WRONG_RECIPIENT:
        return ", kept by the switch itself" if entries.port == TO_SELF else ", sent to another host"
    if entries.stop != Stop.FORWARDING_LOOP:
        return ""
    loop = [entries.node]
    while len(loop) == 1 or loop[-1] != entries.node:
        loop.append(tables.network.neighbors[channels[loop[-1], tables.ports[loop[-1], entries.first_lid]]])
    return ": " + " > ".join(tables.network.labels[node] for node in loop)
