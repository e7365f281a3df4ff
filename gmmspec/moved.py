"""Keeping the import paths of earlier releases alive, from a table of where each name went."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each old module, its names and their present homes: "module", or "module:name" if the name changed too.
OldPaths = Mapping[str, Mapping[str, str]]


def now_in(home: str, names: str) -> dict[str, str]:
    """A part of such a table: some names, with spaces between them, that have all moved to one module."""
    return dict.fromkeys(names.split(), home)


def keep_old_paths(table: OldPaths) -> None:
    """Make every name in the table importable from its old module. Nothing is imported before it is asked for.

    An old module that still exists must have been imported already.
    """
    names = {module: dict(homes) for module, homes in table.items()}
    for module in table:
        # After `import package`, its modules used to be there as attributes.
        parent, _, child = module.rpartition(".")
        if parent and module not in sys.modules:
            names.setdefault(parent, {})[child] = f"{module}:"
    for module in names.keys() & sys.modules.keys():
        _forward(sys.modules[module], names.pop(module))
    sys.meta_path.append(_VanishedModules(names))


def _forward(module: ModuleType, homes: Mapping[str, str]) -> None:
    """Give the module a `__getattr__` that fetches these names from their homes."""
    its_own = vars(module).get("__getattr__")
    moved = [name for name, home in homes.items() if not home.endswith(":")]

    def fetch(name: str) -> object:
        if name in homes:
            home, renamed, new_name = homes[name].partition(":")
            if renamed and not new_name:
                return import_module(home)
            return getattr(import_module(home), new_name or name)
        if name == "__all__":  # Without it, `import *` would take only the names that are still here.
            return [each for each in vars(module) if not each.startswith("_")] + moved
        if its_own:
            return its_own(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = fetch
    if "__all__" in vars(module):
        module.__all__ += moved  # type: ignore[attr-defined]


class _VanishedModules:
    """A finder and loader for the import system. It comes last, so it is asked only for what has no file."""

    def __init__(self, names: OldPaths) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name not in self._names:
            return None
        is_package = any(other.startswith(f"{name}.") for other in self._names)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # An ordinary, empty module will do.

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__all__"] = []
        _forward(module, self._names[module.__name__])
