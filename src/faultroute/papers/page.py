"""Writing one paper's findings as a Markdown page, with its pictures beside it."""

import csv
import dataclasses
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from faultroute.papers.findings import Check, Curves, Finding, Picture, Table
from faultroute.support.files import write_text
from faultroute.views.style import save_figure


def write_page(folder: Path, paper: str, citation: str, findings: Sequence[Finding]) -> None:
    checks = [finding for finding in findings if isinstance(finding, Check)]
    rows = [(check.claim, _printed(check), check.measured, check.verdict) for check in checks]
    blocks = [f"# {paper}", citation, "## Claims", _table(("Claim", "Printed", "Measured", "Verdict"), rows)]
    if replayable := [check for check in checks if check.command]:
        blocks.append("## Replaying the errata")
        blocks += [f"{check.claim}:\n\n```sh\n{check.command}\n```" for check in replayable]
    blocks += ["## Tables and figures", *_exhibits(folder, paper, findings)]
    write_text(folder / f"{paper}.md", "\n\n".join(blocks) + "\n")


def _exhibits(folder: Path, paper: str, findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        if isinstance(finding, Table):
            yield from (f"### {finding.caption}", _table(finding.headings, finding.rows))
        elif isinstance(finding, Picture):
            name = f"{paper}-{finding.name}.png"
            save_figure(finding.draw(), folder / name)
            yield from (f"### {finding.caption}", f"![{finding.caption}]({name})")
        elif isinstance(finding, Curves):
            write_text(folder / f"{paper}.csv", _csv(finding))
            yield f"Every point of the curves is in [{paper}.csv]({paper}.csv)."


def _printed(check: Check) -> Any:
    return f"{check.printed:g} ± {check.tolerance:g}" if check.tolerance else check.printed


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _csv(curves: Curves) -> str:
    columns = [field.name for field in dataclasses.fields(curves.points[0]) if field.repr]
    text = io.StringIO()
    rows = ([getattr(point, column) for column in columns] for point in curves.points)
    csv.writer(text, lineterminator="\n").writerows([columns, *rows])
    return text.getvalue()
