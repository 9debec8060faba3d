"""Importing a user's own Python file, and reporting its failures by file and line."""

import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from faultroute.support.errors import InputError
from faultroute.support.files import read_text

USER_MODULE_PREFIX = "faultroute_user_"


def load_user_file(path: Path) -> ModuleType:
    """Import a file as Python would run it: it can import the files beside it."""
    source = read_text(path)
    path = path.expanduser().resolve()
    # Numba's disk cache finds classes by module name, so the name must stand for exactly this source.
    name = USER_MODULE_PREFIX + hashlib.sha256(f"{path}\n{source}".encode()).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    linecache.checkcache(str(path))
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        with blamed_on(str(path)):
            exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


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
