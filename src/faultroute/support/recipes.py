"""A router or fault model with its options: all that is needed to build it for a network."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from faultroute.support.catalog import Catalog
from faultroute.support.errors import InputError
from faultroute.support.files import read_bytes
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
    def user_file(self) -> str | None:
        """The file that defines it, unless it is built in."""
        built_in = getattr(self.definition, "__name__", "").startswith("faultroute.")
        return None if built_in else getattr(self.definition, "__file__", None)

    @cached_property
    def canonical(self) -> str:
        """One spelling for all specs that mean the same. A file counts by its content, not by its path."""
        values = {
            key: _content_hash(value) if isinstance(value, Path) else value for key, value in self.options.items()
        }
        return " ".join([self.name, *(f"{key}={value}" for key, value in sorted(values.items()))])


def files_under(path: Path) -> list[Path]:
    """Return the file itself, or the files in a folder."""
    return sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]


def _content_hash(path: Path) -> str:
    return hashlib.sha256(b"\0".join(map(read_bytes, files_under(path)))).hexdigest()[:16]


def _build_nothing(network: Any) -> None:
    return None
