"""Finding topologies, routers, fault models and formats by name: each is one module of a package."""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from faultroute.support.errors import unknown_name
from faultroute.support.specs import Spec
from faultroute.support.user_code import load_user_file


@dataclass(frozen=True)
class Catalog:
    """The public modules of `package`. ``mesh_routing.py`` is named ``mesh-routing``."""

    kind: str
    package: str
    aliases: Mapping[str, str] = field(default_factory=dict)

    def names(self) -> list[str]:
        """List the entries without importing them."""
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))

    def load(self, name: str) -> ModuleType:
        name = name.lower().replace("_", "-")
        name = self.aliases.get(name, name)
        if name not in self.names():
            raise unknown_name(self.kind, name, self.names())
        return importlib.import_module(f"{self.package}.{name.replace('-', '_')}")

    def resolve(self, spec: Spec) -> ModuleType:
        """Return the entry or the user's own file that `spec` names."""
        return load_user_file(Path(spec.name)) if spec.is_user_file else self.load(spec.name)

    def summary(self, name: str) -> str:
        """Return the first line of an entry's docstring."""
        return (self.load(name).__doc__ or "").partition("\n")[0]
