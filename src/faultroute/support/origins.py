"""Whose code this is: ours, a library's, or the user's."""

import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

PACKAGE_FOLDER = str(Path(__file__).parent.parent)
_LIBRARY_FOLDERS = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")


def is_ours(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(PACKAGE_FOLDER)


def is_library(filename: str | None) -> bool:
    """Judge a module by its file, which those built into Python lack."""
    if filename is None:
        return True
    installed = filename.startswith(_LIBRARY_FOLDERS) or "site-packages" in filename
    return installed and not filename.startswith(PACKAGE_FOLDER)


def own_modules(values: Iterable[Any]) -> list[ModuleType]:
    """Return the user's modules that `values` come from, and the user's modules that those import."""
    found: dict[str, ModuleType] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", None) or "")
        file = getattr(module, "__file__", None)
        if module and module.__name__ not in found and not (is_library(file) or str(file).startswith(PACKAGE_FOLDER)):
            found[module.__name__] = module
            pending.extend(vars(module).values())
    return list(found.values())
