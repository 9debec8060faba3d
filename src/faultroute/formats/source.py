"""A file's text, and messages that point into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from faultroute.support.errors import InputError, warn
from faultroute.support.files import read_text


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "Source":
        return cls("standard input" if str(path) == "-" else str(path), read_text(path))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is not blank, stripped, with its number."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if stripped := line.strip():
                yield number, stripped

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def warn(self, lines: Sequence[int], problem: str) -> None:
        """Warn once about all the `lines` that have a problem, if there are any. `problem` describes the first."""
        if lines:
            others = f" (and {len(lines) - 1:,} more)" if len(lines) > 1 else ""
            warn(f"{self.name}, line {lines[0]}{others}: {problem}")
