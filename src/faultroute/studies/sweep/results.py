"""Reading results files."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from faultroute.studies.rows import Rows
from faultroute.studies.sweep.experiment import EDITABLE_PARTS, Experiment
from faultroute.studies.sweep.points import SweepPoint, make_point
from faultroute.studies.sweep.records import COLUMNS, VERSION, VERSION_COLUMN, Record
from faultroute.studies.sweep.sums import Sums
from faultroute.support.arguments import one_or_many
from faultroute.support.errors import InputError, warn
from faultroute.support.files import read_bytes

_DELIMITERS = ",;\t|"


@dataclass
class Sheet:
    """What a file holds, and how its last header is laid out."""

    records: list[Record] = field(default_factory=list)
    columns: tuple[str, ...] = ()
    delimiter: str = ","
    ends_torn: bool = False


def read_results(paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> Rows[SweepPoint]:
    """Merge results files into one point for each experiment. No batch counts twice, however the files overlap.

    A name that stood for different things, such as a router before and after an edit, gets a version: 1 is the oldest.
    """
    files = [Path(path) for path in one_or_many(paths)]
    groups = by_experiment(record for file in files for record in parse_sheet(read_bytes(file), str(file)).records)
    if not groups:
        raise InputError(f"there are no usable rows in {', '.join(map(str, files))}")
    curves: dict[tuple[object, ...], list[SweepPoint]] = {}
    for experiment in _versioned([group[0].experiment for group in groups.values()]):
        totals = prefix_totals(groups[experiment.key])
        if max(totals) < max(record.first_batch + record.sums.batches for record in groups[experiment.key]):
            name = f"{experiment.router} on {experiment.network} at rate {experiment.rate}"
            warn(
                f"{name}: the row from batch {max(totals)} is missing, so later ones are left out; rerun to fill it in"
            )
        if max(totals):
            curve = experiment.network, experiment.faults, experiment.seed, experiment.router
            curves.setdefault(curve, []).append(make_point(experiment, totals[max(totals)]))
    return Rows(point for points in curves.values() for point in sorted(points, key=lambda point: point.fault_count))


def _versioned(experiments: list[Experiment]) -> list[Experiment]:
    for part in EDITABLE_PARTS:
        versions: dict[str, dict[str, int]] = {}
        for name, identity in (experiment.part(part) for experiment in experiments):
            known = versions.setdefault(name, {})
            known.setdefault(identity, len(known) + 1)
        for position, (name, identity) in enumerate([experiment.part(part) for experiment in experiments]):
            if len(versions[name]) > 1:
                renamed: dict[str, Any] = {part: f"{name} (version {versions[name][identity]})"}
                experiments[position] = replace(experiments[position], **renamed)
    return experiments


def by_experiment(records: Iterable[Record]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.experiment.key, []).append(record)
    return groups


def prefix_totals(records: list[Record]) -> dict[int, Sums]:
    """Return the sums of the first n batches, for every n that one experiment's records chain up to."""
    totals = {0: Sums()}
    for record in sorted(records, key=lambda record: record.first_batch):
        if record.first_batch in totals:
            total = totals[record.first_batch] + record.sums
            if totals.setdefault(total.batches, total) != total:
                raise InputError(
                    f"two runs of {record.experiment.router} on {record.experiment.network} disagree about the same "
                    f"batches (experiment {record.experiment.key}); is the router deterministic?"
                )
    return totals


def parse_sheet(content: bytes, name: str) -> Sheet:
    """Read the rows under each header; files may have been concatenated. Damaged rows are dropped with a warning."""
    sheet = Sheet()
    # A crash can cut a character in two, and concatenation leaves byte order marks in the middle.
    lines = content.decode(errors="replace").replace("\ufeff", "").splitlines()
    for number, line in enumerate(lines, 1):
        place = f"{name}, line {number}"
        if VERSION_COLUMN in line.lower() and _read_header(sheet, line):
            if missing := [column for column in COLUMNS if column not in sheet.columns]:
                raise InputError(
                    f"{place}: the header lacks {', '.join(missing)}; was it written by a newer faultroute?"
                )
        elif sheet.columns and line.strip(f' "{_DELIMITERS}'):
            cells = dict(zip(sheet.columns, _cells(line, sheet.delimiter), strict=False))
            version = cells.get(VERSION_COLUMN, "").strip()
            if version.isdecimal() and version != VERSION and "checksum" in cells:
                raise InputError(f"{place}: this is version {version} of the results format; upgrade faultroute")
            try:
                sheet.records.append(Record.from_cells(cells))
            except ValueError as error:
                warn(f"{place}: dropped a row, because {error}")
                sheet.ends_torn = number == len(lines) and not content.endswith((b"\n", b"\r"))
    if not sheet.columns:
        cause = f"no row has the heading {VERSION_COLUMN}" if content.strip() else "it is empty"
        raise InputError(f"{name} is not a faultroute results file: {cause}")
    return sheet


def _read_header(sheet: Sheet, line: str) -> bool:
    delimiter = max(_DELIMITERS, key=line.count)
    columns = tuple(cell.strip().lower() for cell in _cells(line, delimiter))
    if is_header := VERSION_COLUMN in columns:
        sheet.columns, sheet.delimiter = columns, delimiter
    return is_header


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
