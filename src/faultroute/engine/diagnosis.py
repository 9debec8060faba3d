"""Saying in a few lines what went wrong inside a router."""

import linecache
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from faultroute.engine.walk_kernel import BAD_PORT, LAST_NODE, LAST_PORT, NOTHING_RETURNED, TOO_LONG, Batch, Scratch
from faultroute.routers.loading import Router
from faultroute.support.errors import InputError, RouterError
from faultroute.support.reach import PACKAGE_FOLDER
from faultroute.support.user_code import blamed_on

_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(r'File "(.+?)", line (\d+)')
_PREAMBLES = ("Failed in nopython mode", "During:", "raised from", "- Resolution failure")
_INTERPRET = "--interpret runs it as plain Python"


def mishandled(router: Router, batch: Batch, scratch: Scratch) -> RouterError:
    """Return the error for the message at which a walk stopped short."""
    labels = router.network.labels
    [[row, column]] = np.argwhere(batch.outcomes >= BAD_PORT)
    source, target = (labels[batch.endpoint_nodes[ends[row, column]]] for ends in (batch.sources, batch.targets))
    node, port = scratch.counters[LAST_NODE], scratch.counters[LAST_PORT]
    degree = router.network.degrees[node]
    if batch.outcomes[row, column] == TOO_LONG:
        problem = f"passed the cap of {scratch.hop_cap:,} hops without repeating itself"
    elif port == NOTHING_RETURNED:
        problem = f"returned None at node {labels[node]}, not a port or DROP"
    elif 0 <= port < degree:
        problem = f"chose port {port} at node {labels[node]}, but its link is dead"
    else:
        problem = f"chose port {port} at node {labels[node]}, which has {degree} ports, numbered from 0"
    return RouterError(f"router {router.name} {problem} (message from {source} to {target})")


@contextmanager
def reported(router: Router, *, interpreted: bool) -> Iterator[None]:
    """Turn a failure in a user's router into a short error. One in a built-in router keeps its traceback."""
    try:
        with blamed_on(router.user_file, RouterError):
            yield
    except Exception as error:
        if router.user_file is None or isinstance(error, InputError | MemoryError):
            raise
        if isinstance(error, NumbaError | UnsupportedBytecodeError):
            raise RouterError(_compile_failure(router, _COLOR.sub("", str(error)))) from error
        hint = "" if interpreted else f"; {_INTERPRET}, and gives the line"
        raise RouterError(f"router {router.name} raised {type(error).__name__}: {error}{hint}") from error


def _compile_failure(router: Router, report: str) -> str:
    """Find the innermost cause in Numba's report, which nests one account for each call on the way there."""
    if "non-precise type pyobject" in report and "Cannot determine Numba type" in report:
        return f"{router.user_file}: build must return NumPy arrays and numbers, in tuples or named tuples"
    innermost = report.rpartition("Failed in nopython mode pipeline")[2].splitlines()[1:] or report.splitlines()
    lines = [line.strip() for line in innermost if line.strip() and not line.strip().startswith(_PREAMBLES)]
    cause = next((line.removeprefix(">>> ") for line in lines[:3] if line.startswith(">>> ")), None)
    cause = f"no compiled form of {cause}" if cause else lines[0]
    places = [(Path(name), int(line)) for name, line in _PLACE.findall(report)]
    theirs = [(path, line) for path, line in places if not path.resolve().is_relative_to(PACKAGE_FOLDER)]
    if not theirs:
        first_line = router.functions.step.__code__.co_firstlineno
        return f"{router.user_file}, line {first_line}: step must return a whole number, a port or DROP ({cause})"
    path, line = theirs[0]
    code = linecache.getline(str(path), line).strip()
    return f"{path}, line {line}: Numba cannot compile this\n    {code}\n{cause}\n{_INTERPRET}"
