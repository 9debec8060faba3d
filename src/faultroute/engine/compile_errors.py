"""Boiling Numba's report on a router down to a file, a line and a cause."""

import dis
import linecache
import re
import textwrap
from pathlib import Path

from faultroute.routers.loading import Router
from faultroute.support.origins import PACKAGE_FOLDER
from faultroute.support.reach import python_function, reachable

INTERPRET_HINT = "--interpret runs it as plain Python"

_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_PLACE = re.compile(r'File "(.+?)", line (\d+)|Raised from (.+?) \((\d+)\)')
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_PREAMBLES = ("During:", "raised from", "- Resolution failure")
_OUR_TYPES = re.compile(r"\b(Net|Message|Ruler)\((?:[^()]|\([^()]*\))*\)")


def compile_failure(router: Router, report: str) -> str:
    report = _COLOR.sub("", report)
    if "non-precise type pyobject" in report and "Cannot determine Numba type" in report:
        return f"{router.user_file}: build must return NumPy arrays and numbers, in tuples or named tuples"
    cause = _cause(report)
    place = _place_of_undefined(router, cause) or _place_in_report(report)
    if place is None:
        line = router.functions.step.__code__.co_firstlineno
        return f"{router.user_file}, line {line}: step must return a whole number, a port or DROP"
    path, line = place
    code = linecache.getline(path, line).strip()
    return f"{path}, line {line}: Numba cannot compile this\n    {code}\n{cause}\n{INTERPRET_HINT}"


def _cause(report: str) -> str:
    """The report nests one account for each call on the way to the failure, and the innermost comes last."""
    innermost = re.split(r"Failed in nopython mode pipeline.*", report)[-1]
    lines = [line for line in map(str.strip, innermost.splitlines()) if line and not line.startswith(_PREAMBLES)]
    calls = [line.removeprefix(">>> ") for line in lines[:3] if line.startswith(">>> ")]
    cause = f"No compiled form of {calls[0]}" if calls else lines[0].partition(" Raised from")[0]
    while _OUR_TYPES.search(cause):
        cause = _OUR_TYPES.sub(r"\1", cause)
    return textwrap.shorten(cause, 200, placeholder=" ...")


def _place_in_report(report: str) -> tuple[str, int] | None:
    for match in _PLACE.finditer(report):
        path, line = filter(None, match.groups())
        if int(line) and not Path(path).resolve().is_relative_to(PACKAGE_FOLDER):
            return path, int(line)
    return None


def _place_of_undefined(router: Router, cause: str) -> tuple[str, int] | None:
    """Numba gives no line for a name that is not defined."""
    undefined = _UNDEFINED.search(cause)
    for function in filter(None, map(python_function, reachable(router.functions) if undefined else ())):
        for instruction in dis.get_instructions(function):
            if undefined and instruction.opname == "LOAD_GLOBAL" and instruction.argval == undefined[1]:
                line = instruction.positions and instruction.positions.lineno
                return function.__code__.co_filename, line or function.__code__.co_firstlineno
    return None
