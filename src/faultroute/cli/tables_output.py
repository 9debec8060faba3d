"""Printing newly built tables for a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from faultroute.cli.load_output import print_hottest
from faultroute.cli.output import print_facts, print_table, say

if TYPE_CHECKING:
    from faultroute.studies.tables.results import BuiltTables

_HOTTEST_SHOWN = 3
_PARTS_SHOWN = 10
_NAMES_SHOWN = 4


def print_built_tables(result: "BuiltTables") -> None:
    say(f"{result.network}, traffic {result.traffic}\n")
    facts = {
        "pairs": result.pairs,
        "delivered": result.delivered,
        "without any path": result.unreachable or None,
        "mean hops": result.mean_hops,
        "max load": result.max_load,
        "lower bound": result.lower_bound,
        "throughput": result.throughput,
        "lanes": result.lanes if result.lanes_used == result.lanes else f"{result.lanes_used} of {result.lanes}",
        "deadlock-free": result.deadlock_free,
        "entries": result.entries,
        "entries changed": result.changed_entries,
        "entries removed": result.removed_entries or None,
    }
    print_facts({name: value for name, value in facts.items() if value is not None})
    print_hottest("Hottest links", result, _HOTTEST_SHOWN)
    if result.islands:
        _print_parts(result)
    if result.changed_entries is not None:
        say(f"\n{_switchover(result)}")
    if not result.files:
        say("\nNothing was written; --out DIR saves the tables.")
        return
    say("\n  ".join(["\nWrote", *result.files]))
    if result.interim_command:
        say("\nTo be safe, first load only the entries that stay. Routes that change drop their packets meanwhile:")
        say(f"  {result.interim_command}")
    say(f"\n{'Then load' if result.interim_command else 'Load'} the tables with:\n  {result.opensm_command}")
    say("OpenSM falls back to minhop without a word: look for 'file tables configured on all switches' in its log.")


def _print_parts(result: "BuiltTables") -> None:
    say(f"\nThe network is split into {len(result.islands):,} parts. Each has tables; pairs across parts are lost.")
    rows = [
        [number, len(part.switches), len(part.hosts), _some(part.hosts or part.switches)]
        for number, part in enumerate(result.islands[:_PARTS_SHOWN], 1)
    ]
    print_table(["part", "switches", "hosts", "members (--json lists all)"], rows)


def _some(names: Sequence[str]) -> str:
    return "; ".join([*names[:_NAMES_SHOWN], *["..."] * (len(names) > _NAMES_SHOWN)])


def _switchover(result: "BuiltTables") -> str:
    if result.switchover_deadlock_free:
        return (
            "The switch-over is free of cycles: old and new routes together cannot deadlock, in any order of loading."
        )
    advice = " Pause traffic while they load." if result.files and not result.interim_command else ""
    if result.switchover_deadlock_free is None:
        return f"The switch-over is NOT known to be free of cycles: the dump lacks some of the running routes.{advice}"
    return f"The switch-over is NOT free of cycles: old and new routes together could deadlock or loop.{advice}"
