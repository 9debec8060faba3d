"""Importing a user's own Python file, and reporting its failures by file and line."""

import hashlib
import importlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from faultroute.support.errors import InputError
from faultroute.support.files import read_bytes, read_text
from faultroute.support.origins import own_modules

USER_MODULE_PREFIX = "faultroute_user_"

_helper_sources: dict[str, dict[ModuleType, bytes]] = {}


def load_user_file(path: Path) -> ModuleType:
    """Import a file as Python would run it: it can import the files beside it. An edit to any of them imports anew."""
    source = read_text(path)
    path = path.expanduser().resolve()
    # Numba's disk cache finds classes by module name, so the name must stand for exactly this source.
    name = USER_MODULE_PREFIX + hashlib.sha256(f"{path}\n{source}".encode()).hexdigest()[:16]
    helpers = _helper_sources.get(name, {})
    if name in sys.modules and all(_source_of(helper) == text for helper, text in helpers.items()):
        return sys.modules[name]
    for helper in helpers:
        sys.modules.pop(helper.__name__, None)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    linecache.checkcache()
    importlib.invalidate_caches()
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        with blamed_on(str(path)):
            exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    _helper_sources[name] = {helper: _source_of(helper) for helper in own_modules([module]) if helper is not module}
    return module


def _source_of(module: ModuleType) -> bytes:
    return read_bytes(Path(str(module.__file__)))


def is_user_module(module: ModuleType) -> bool:
    return module.__name__.startswith(USER_MODULE_PREFIX)


@contextmanager
def blamed_on(filename: str | None, error_type: type[InputError] = InputError) -> Iterator[None]:
    """Turn an exception that passed through the user's file `filename` into a short error with its line."""
    try:
        yield
    except InputError:
        raise
    except SyntaxError as error:
        raise error_type(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
        if not lines:
            raise
        raise error_type(f"{filename}, line {lines[-1]}: {type(error).__name__}: {error}") from error
