"""Tian, Lu and Zhang: path vectors and relay nodes in a hypercube with any faults, against safety vectors."""

from collections.abc import Iterator
from functools import partial

from faultroute.graph.faults import Faults
from faultroute.graph.net import make_net
from faultroute.papers.cases import damaged_cube, fate, replay, send
from faultroute.papers.experiments import _path_vector_tables as printed
from faultroute.papers.findings import Effort, Finding, Picture, Table, equal, erratum, near, same_entries
from faultroute.routers.algorithms._path_vectors import live_distances
from faultroute.routers.algorithms._relays import relays
from faultroute.studies.evaluate import evaluate
from faultroute.studies.route import Route
from faultroute.views.drawing.figure import draw

CITATION = 'Tian, Lu and Zhang, "An NPV-based optimal fault-tolerant routing algorithm for generalized hypercube".'

NODES = range(16)
HORIZON = 5
RIVALS = ("shortest", "oftrs", "esv", "eopm", "opm", "safety-vector", "safety-level")

Entries = list[int | None]


def run(effort: Effort) -> Iterator[Finding]:
    yield from _figure_3(damaged_cube(4, printed.FIGURE_3))
    faults = damaged_cube(4, printed.FIGURE_4)
    yield from _vectors_and_relays(faults)
    yield from _example_6(faults)
    yield from _comparison(faults)
    yield from _errata()


def _figure_3(faults: Faults) -> Iterator[Finding]:
    vectors = [_vector(faults, node, iteration) for iteration, node in printed.EXAMPLE_1_ROWS]
    yield same_entries("Example 1: path vectors after 1, 4 and 5 iterations", printed.EXAMPLE_1, vectors)
    message = send(faults, "0000", "1110", "oftrs")
    yield equal("Example 5: the route from 0 to 14", [0, 2, 10, 14], message.nodes)
    yield Picture("fig-3", "Fig. 3: 8 failed links, and Example 5", partial(draw, faults.network, routes=message))


def _vectors_and_relays(faults: Faults) -> Iterator[Finding]:
    vectors, distances = ([_vector(faults, node, horizon) for node in NODES] for horizon in (HORIZON, len(NODES)))
    own_relays = [[*relays(make_net(faults), node, HORIZON)] for node in NODES]
    yield same_entries("Table 1: path vectors", printed.TABLE_1, vectors)
    yield same_entries("Table 2: distances", printed.TABLE_2, distances)
    yield equal("Example 4: the relay of each node", printed.RELAYS, [relay for each in own_relays for relay in each])
    for node, bits in printed.UNKNOWN_BITS.items():
        yield equal(f"Example 3: SBV of {node:04b}", bits, _bits(vectors[node], None))
    for node, bits in printed.NEIGHBOR_BITS.items():
        claim, measured = f"Example 2: PBV of {node:04b}", _bits(vectors[node], 1)
        if node == 0b1110:
            yield erratum(claim, bits, measured, refuted=bits[0b1001] == "1" and measured[0b1001] == "0")
        else:
            yield equal(claim, bits, measured)
    blanks = sum(_vector(faults, node, HORIZON - 1).count(None) - printed.TABLE_1[node].count(None) for node in NODES)
    yield erratum("The listing's n iterations give Table 1", "every entry", f"{blanks} missing", refuted=blanks > 0)
    yield _by_node("Table 1: path vectors in Fig. 4", vectors)
    yield _by_node("Table 2: distances in Fig. 4", distances)


def _example_6(faults: Faults) -> Iterator[Finding]:
    message = send(faults, "0000", "1110", "oftrs", explain=True)
    yield equal("Example 6: the route from 0 to 14", [0, 4, 12, 8, 9, 13, 5, 7, 3, 2, 10, 14], message.nodes)
    *passed, _ = dict.fromkeys(step.stores["heads for"] for step in message.steps or ())
    yield erratum(
        "The routing listing's one relay is enough",
        "1 relay",
        f"Example 6 takes {len(passed)}: {' and '.join(passed)}",
        refuted=len(passed) > 1,
        command=f"{replay(message)} --explain",
    )
    yield Picture("fig-4", "Fig. 4: 15 failed links, and Example 6", partial(draw, faults.network, routes=message))


def _comparison(faults: Faults) -> Iterator[Finding]:
    eopm, esv = (
        [[_hops(send(faults, one, other, name)) for other in NODES] for one in NODES] for name in ("eopm", "esv")
    )
    without_3s = [[None if hops == 3 else hops for hops in row] for row in printed.TABLE_3]
    yield same_entries("Table 3: route lengths of EOPM", printed.TABLE_3, eopm)
    yield same_entries("Table 3: route lengths of ESV", without_3s, esv)
    rows = {row.router: row for row in evaluate(faults.network, RIVALS, faults=faults)}
    for router, pairs in printed.TABLE_4.items():
        name = "shortest paths" if router == "shortest" else router.upper()
        yield equal(f"Table 4: pairs by length, {name}", pairs, rows[router].hop_histogram[1:])
    for router, share, tolerance in (("oftrs", 1.0, 0), ("esv", 0.31, 0.005), ("eopm", 0.4, 0.01)):
        yield near(f"The share of pairs that {router.upper()} routes", share, rows[router].delivery or 0, tolerance)
    missed = 1 - sum(rows["eopm"].hop_histogram[3:4]) / rows["shortest"].hop_histogram[3]
    yield near("The share of pairs 3 hops apart that EOPM misses", 0.47, missed, 0.005)
    yield _by_node("Table 3: route lengths of EOPM in Fig. 4", eopm)
    lengths = range(1, len(rows["shortest"].hop_histogram))
    counts = [(name, *(sum(row.hop_histogram[hops : hops + 1]) for hops in lengths)) for name, row in rows.items()]
    yield Table("Table 4: pairs by route length, with three more rivals", ["Router", *map(str, lengths)], counts)


def _errata() -> Iterator[Finding]:
    faults = damaged_cube(4, "0-2 0-4 0-8 1-5 1-9 3-7 3-11 10-11")
    detour, repaired = (send(faults, 0, 11, router) for router in ("oftrs", "npv"))
    yield erratum(
        "OFTRS always finds a shortest path",
        "shortest",
        fate(detour),
        refuted=detour.hops > repaired.hops,
        command=replay(detour, repaired),
    )
    faults = damaged_cube(4, "0-2 0-4 1-5 1-9 3-11 4-5 5-7 8-9 8-10 8-12 12-13 13-15")
    loop, repaired = (send(faults, 0, 5, router) for router in ("oftrs", "npv"))
    yield erratum(
        "OFTRS delivers whenever a path exists",
        "delivered",
        fate(loop),
        refuted=loop.outcome == "looped",
        command=replay(loop, repaired),
    )
    faults = damaged_cube(3, "0-1 0-2 0-4")
    own_relays, unknown = relays(make_net(faults), 0b011, 4), _vector(faults, 0b011, 4).count(None)
    yield erratum(
        "A node with unknown entries has a relay",
        "at least 1",
        f"{len(own_relays)}, with {unknown} unknown",
        refuted=unknown > 0 and not own_relays,
        command=f"{replay(send(faults, '011', '000', 'oftrs'))} --explain",
    )


def _vector(faults: Faults, node: int, iteration: int) -> Entries:
    return [hops if hops <= iteration else None for hops in live_distances(make_net(faults), node).tolist()]


def _bits(vector: Entries, entry: int | None) -> str:
    return "".join("1" if each == entry else "0" for each in vector)


def _hops(message: Route) -> int | None:
    return message.hops if message.outcome == "delivered" else None


def _by_node(caption: str, rows: list[Entries]) -> Table:
    return Table(caption, ["Node", *map(str, NODES)], [(node, *row) for node, row in enumerate(rows)])
