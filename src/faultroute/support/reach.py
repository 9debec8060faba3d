"""Finding the code that a function depends on, to compile it and to notice when it is edited."""

import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from faultroute.support.hashing import content_hash

PACKAGE_FOLDER = str(Path(__file__).parent.parent)
_LIBRARY_FOLDERS = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")

COMPILED_METHODS: dict[str, list[FunctionType]] = {}
"""Methods that compiled code can call, by name. An attribute of that name is taken to be a call to them."""


def reachable(roots: Iterable[Any]) -> list[Any]:
    """Return `roots` and the functions, kernels and constants that they name, directly or not, in a fixed order.

    Other people's libraries are left out.
    """
    found, seen, pending = [], set(), list(roots)
    while pending:
        value = pending.pop()
        function = python_function(value)
        if function and function not in seen and not is_library(function.__code__.co_filename):
            seen.add(function)
            found.append(value)
            pending.extend(_named_by(function))
        elif _is_constant(value):
            found.append(value)
    return found


def code_digest(values: Iterable[Any]) -> str:
    """Hash what `reachable` found, as far as it decides the compiled code."""
    parts: list[object] = []
    for value in values:
        if function := python_function(value):
            # Numba's cache finds classes by importing their module, so a copy that lacks it must not share the cache.
            parts += [function.__module__, function.__module__ in sys.modules, *_instructions(function.__code__)]
        else:
            parts.append(value)
    return content_hash(parts)


def own_modules(values: Iterable[Any]) -> list[ModuleType]:
    """Return the user's modules that `values` come from, and the user's modules that those import."""
    found: dict[str, ModuleType] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", None) or "")
        file = getattr(module, "__file__", None)
        if (
            module
            and file
            and module.__name__ not in found
            and not (is_library(file) or file.startswith(PACKAGE_FOLDER))
        ):
            found[module.__name__] = module
            pending.extend(vars(module).values())
    return list(found.values())


def python_function(value: Any) -> FunctionType | None:
    """Return `value` if it is a plain function, the function behind it if it is a kernel, or else None."""
    function = vars(value).get("py_func") if type(value).__name__ == "CPUDispatcher" else value
    return function if isinstance(function, FunctionType) else None


def is_ours(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(PACKAGE_FOLDER)


def is_library(filename: str) -> bool:
    installed = filename.startswith(_LIBRARY_FOLDERS) or "site-packages" in filename
    return installed and not filename.startswith(PACKAGE_FOLDER)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.generic | np.ndarray)


def _named_by(function: FunctionType) -> Iterator[Any]:
    names = dict.fromkeys(_names_in(function.__code__))
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    yield from values
    yield from function.__defaults__ or ()
    for name in names:
        yield from COMPILED_METHODS.get(name, ())
    for module in values:
        if isinstance(module, ModuleType) and not is_library(getattr(module, "__file__", None) or "<frozen"):
            yield from (getattr(module, name, None) for name in names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _instructions(code: CodeType) -> Iterator[object]:
    yield from (code.co_name, code.co_code, code.co_names, code.co_varnames)
    for constant in code.co_consts:
        yield from _instructions(constant) if isinstance(constant, CodeType) else [constant]
