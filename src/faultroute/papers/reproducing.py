"""Rerunning papers."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from faultroute.papers.findings import Check, Effort, Value, Verdict
from faultroute.papers.page import write_page
from faultroute.studies.rows import Rows
from faultroute.support.arguments import one_or_many
from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.files import make_folder
from faultroute.support.progress import Progress, part_of, silent

PAPERS = Catalog("paper", "faultroute.papers.experiments")


@dataclass(frozen=True, kw_only=True)
class PaperClaim:
    """One thing that a paper prints, beside what comes out here."""

    paper: str
    claim: str
    printed: Value
    measured: Value
    verdict: Verdict
    """``"erratum"``: the printed claim is known to be wrong, and its counterexample has just been run."""
    tolerance: float | None
    """How far apart the two numbers may lie, if the printed one is rounded or sampled."""
    command: str | None
    """The command that replays an erratum."""


def reproduce(
    papers: str | Iterable[str] = "all",
    *,
    out: str | PathLike[str] | None = None,
    trials: int = 100_000,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = silent,
) -> Rows[PaperClaim]:
    """Recompute the tables, worked examples and figures of `papers`, and return a row for each printed claim.

    The folder `out` gets a Markdown page for each paper, with its figures. Each point of a curve gets `trials`
    reachable messages; a printed value that was sampled gets 40 times as many, and at least a million.

    >>> {row.verdict for row in reproduce("de-bruijn")} == {"reproduced", "erratum"}
    True
    """
    names = [name for asked in one_or_many(papers) for name in (PAPERS.names() if asked.lower() == "all" else [asked])]
    modules = dict.fromkeys(map(PAPERS.load, names))
    if not modules:
        raise InputError(f"name at least one paper: {', '.join(PAPERS.names())}, or all")
    for option, value, least in (("trials", trials, 1), ("seed", seed, 0), ("workers", workers, 1)):
        if value is not None and value < least:
            raise InputError(f"{option} must be {least} or more, got {value}")
    if out is not None:
        make_folder(Path(out))
    rows = Rows[PaperClaim]()
    for position, module in enumerate(modules):
        paper = module.__name__.rpartition(".")[2].replace("_", "-")
        findings = list(module.run(Effort(trials, seed, workers, part_of(progress, position, len(modules)))))
        rows += [PaperClaim(paper=paper, **vars(finding)) for finding in findings if isinstance(finding, Check)]
        if out is not None:
            write_page(Path(out), paper, module.CITATION, findings)
        progress(position + 1, len(modules))
    return rows
