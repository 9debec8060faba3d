"""Appending to a results file, so that a crash at any moment leaves one that opens."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import portalocker

from faultroute.studies.sweep.experiment import EDITABLE_PARTS, Experiment
from faultroute.studies.sweep.records import COLUMNS, Record
from faultroute.studies.sweep.results import Sheet, by_experiment, parse_sheet
from faultroute.support.errors import InputError, warn
from faultroute.support.files import reason
from faultroute.support.limits import MAX_FILE_BYTES


class Ledger:
    """A results file that this process alone writes."""

    def __init__(self, file: io.FileIO, path: Path) -> None:
        self._file, self._path = file, path
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} holds more than {MAX_FILE_BYTES >> 30} GiB, which is the limit")
        file.seek(0)
        content = file.readall()
        self._sheet = Sheet(columns=COLUMNS)
        header = self._lines([COLUMNS])
        if header.startswith(content):
            self._append(header[len(content) :])
        else:
            self._sheet = parse_sheet(content, str(path))
            if self._sheet.ends_torn:
                file.truncate(max(content.rfind(b"\n"), content.rfind(b"\r")) + 1)
            elif not content.endswith(b"\n"):
                self._append(b"\n")
        self.stored = by_experiment(self._sheet.records)

    def warn_of_edits(self, experiments: list[Experiment]) -> None:
        """Say which names the file knows only as they were before an edit."""
        stored = {records[0].experiment.part(part) for records in self.stored.values() for part in EDITABLE_PARTS}
        names = {name for name, _ in stored}
        for name, identity in dict.fromkeys(each.part(part) for each in experiments for part in EDITABLE_PARTS):
            if name in names and (name, identity) not in stored:
                warn(f"{name} has changed since {self._path} was written; its old rows stay, but are not used")

    def save(self, records: list[Record]) -> None:
        rows = [record.to_cells() for record in records]
        self._append(self._lines([cells.get(column, "") for column in self._sheet.columns] for cells in rows))

    def _lines(self, rows: Iterable[Sequence[str]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._sheet.delimiter, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="replace")

    def _append(self, content: bytes) -> None:
        end = self._file.seek(0, os.SEEK_END)
        try:
            while content:
                content = content[self._file.write(content) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(end)
            raise InputError(
                f"cannot write {self._path}: {reason(error)}; its earlier rows are whole, and a rerun resumes from them"
            ) from error


@contextmanager
def open_ledger(path: Path) -> Iterator[Ledger]:
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    try:
        file = io.FileIO(path, "a+")
    except OSError as error:
        cause = reason(error) if path.parent.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {path}: {cause}") from error
    with file:
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked:
            raise InputError(f"another sweep is writing {path}; wait for it, or write elsewhere and merge") from None
        except portalocker.LockException as error:
            raise InputError(f"cannot lock {path}: {error}; choose a file system that has locks") from error
        yield Ledger(file, path)
