"""A router or fault model with its options: all that is needed to build it for a network."""

import inspect
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.files import read_bytes, read_text
from faultroute.support.hashing import content_hash
from faultroute.support.reach import code_digest, is_ours, own_modules, python_function, reachable
from faultroute.support.specs import Spec
from faultroute.support.user_code import blamed_on


@dataclass(frozen=True, eq=False)
class Recipe:
    text: str
    """The spec as it was typed."""
    name: str
    definition: Any
    """A module, or any object with the same functions."""
    options: dict[str, Any]

    @classmethod
    def of(cls, catalog: Catalog, spec: Spec) -> "Recipe":
        module = catalog.resolve(spec)
        name = Path(spec.name).name if spec.is_user_file else module.__name__.rpartition(".")[2].replace("_", "-")
        return cls(spec.text, name, module, spec.bind(getattr(module, "build", _build_nothing), skip=1))

    def build(self, network: Any, error_type: type[InputError] = InputError) -> Any:
        with blamed_on(self.user_file, error_type):
            return getattr(self.definition, "build", _build_nothing)(network, **self.options)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.definition, ModuleType) and self.definition.__name__.startswith("faultroute.")

    @property
    def user_file(self) -> str | None:
        """The file that defines it, unless it is built in."""
        return None if self.is_built_in else getattr(self.definition, "__file__", None)

    @cached_property
    def canonical(self) -> str:
        """One spelling for all specs that mean the same. A file counts by its content, not by its path."""
        values = {key: _file_hash(value) if isinstance(value, Path) else value for key, value in self.options.items()}
        return " ".join([self.name, *(f"{key}={value}" for key, value in sorted(values.items()))])

    @cached_property
    def identity(self) -> str:
        """A hash of the options and the source, which changes whenever either is edited."""
        functions = [getattr(self.definition, name) for name in dir(self.definition) if not name.startswith("__")]
        functions = [each for each in functions if python_function(each)]
        if self.is_built_in:
            beside = Path(self.definition.__file__).parent
            files = {
                function.__code__.co_filename for each in reachable(functions) if (function := python_function(each))
            }
            sources = [read_text(Path(file)) for file in sorted(files) if Path(file).parent == beside]
            return content_hash([self.canonical, sources])
        modules = own_modules([self.definition] if isinstance(self.definition, ModuleType) else [])
        sources = sorted(read_text(Path(str(module.__file__))) for module in modules)
        return content_hash([self.canonical, sources, [*_as_written(reachable(functions))]])


def _as_written(values: list[Any]) -> Iterator[Any]:
    """Yield constants as they are, and the user's functions as source, which a notebook has only this way."""
    for value in values:
        function = python_function(value)
        if function is None:
            yield value
        elif not is_ours(function):
            has_source = linecache.getlines(function.__code__.co_filename)
            yield inspect.getsource(function) if has_source else code_digest([function])


def files_under(path: Path) -> list[Path]:
    """Return the file itself, or the files in a folder."""
    return sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]


def _file_hash(path: Path) -> str:
    return content_hash([read_bytes(file) for file in files_under(path)])


def _build_nothing(network: Any) -> None:
    return None
