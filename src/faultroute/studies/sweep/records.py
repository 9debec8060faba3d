"""One row of a results file. docs/long-runs.md defines the format."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from faultroute.engine.counts import TALLIED, Counts
from faultroute.studies.sweep.experiment import EDITABLE_PARTS, Experiment
from faultroute.studies.sweep.sums import PRODUCTS, Sums

VERSION_COLUMN = "faultroute_results"
VERSION = "1"

_NAMES = EDITABLE_PARTS
_IDS = tuple(f"{part}_id" for part in EDITABLE_PARTS)
_SETTINGS = tuple(field.name for field in fields(Experiment))
_SET_COUNTS = ("batches", "fault_sets", "reachable_sets", "deadlock_sets")
_PRODUCT_COLUMNS = tuple(f"{left}_x_{right}" for left, right in PRODUCTS)
COLUMNS = (
    VERSION_COLUMN,
    "experiment",
    *_SETTINGS,
    "first_batch",
    *_SET_COUNTS,
    *TALLIED,
    *_PRODUCT_COLUMNS,
    "checksum",
)

# Users may rename curves, and spreadsheets respell the rate.
_CHECKED = tuple(column for column in COLUMNS if column not in (*_NAMES, "rate", "checksum"))
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


@dataclass(frozen=True)
class Record:
    """The sums of ``sums.batches`` batches, from number `first_batch` on."""

    experiment: Experiment
    first_batch: int
    sums: Sums

    def to_cells(self) -> dict[str, str]:
        values = {
            VERSION_COLUMN: VERSION,
            "experiment": self.experiment.key,
            **{name: getattr(self.experiment, name) for name in _SETTINGS},
            **{name: _as_text(getattr(self.experiment, name)) for name in _NAMES},
            "deadlock_checked": int(self.experiment.deadlock_checked),
            "first_batch": self.first_batch,
            **{name: getattr(self.sums, name) for name in _SET_COUNTS},
            **vars(self.sums.counts),
            **dict(zip(_PRODUCT_COLUMNS, self.sums.products, strict=True)),
        }
        cells = {column: "" if value is None else str(value) for column, value in values.items()}
        return cells | {"checksum": _checksum(cells)}

    @classmethod
    def from_cells(cls, cells: Mapping[str, str]) -> "Record":
        """Raise ValueError for a row that is torn or altered."""
        if any(column not in cells for column in COLUMNS):
            raise ValueError("it is cut short")
        cells = {column: cell if column in _NAMES else _plain(cell) for column, cell in cells.items()}
        if cells["checksum"] != _checksum(cells):
            raise ValueError("its numbers do not match its checksum")
        values: dict[str, Any] = {
            column: int(cells[column]) if cells[column] else None
            for column in _CHECKED
            if column not in (*_IDS, "experiment")
        }
        values |= {name: cells[name].strip().removeprefix("'") for name in (*_NAMES, *_IDS)}
        values |= {"rate": float(cells["rate"].replace(",", ".")), "deadlock_checked": bool(values["deadlock_checked"])}
        if not 0 <= values["rate"] <= 1:
            raise ValueError("its rate is not from 0 to 1")
        sums = Sums(
            **{name: values[name] for name in _SET_COUNTS},
            counts=Counts(**{name: values[name] for name in TALLIED}),
            products=tuple(values[column] for column in _PRODUCT_COLUMNS),
        )
        return cls(Experiment(**{name: values[name] for name in _SETTINGS}), values["first_batch"], sums)


def _as_text(name: str) -> str:
    """Keep a name on one line, and keep spreadsheets from running it as a formula."""
    name = " ".join(name.splitlines())
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name


def _plain(cell: str) -> str:
    """Undo what saving does to a cell: pandas writes the whole numbers of a column with gaps as ``12.0``."""
    return cell.strip().lower().removesuffix(".0")


def _checksum(cells: Mapping[str, str]) -> str:
    return f"c{zlib.crc32(','.join(cells[column] for column in _CHECKED).encode()):08x}"
