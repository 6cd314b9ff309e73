"""Noticing that other code has replaced a function, a method or a constant of attnlab."""

from copy import copy
from dataclasses import dataclass
from types import ModuleType
from typing import Any

MISSING = object()

_originals: dict[Any, dict[str, Any]] = {}  # for each watched module and each of its classes


@dataclass(frozen=True)
class Change:
    owner: Any  # a module or a class
    name: str

    @property
    def module(self) -> str:
        return str(self.owner.__name__ if isinstance(self.owner, ModuleType) else self.owner.__module__)

    @property
    def value(self) -> Any:
        return vars(self.owner).get(self.name, MISSING)

    def __str__(self) -> str:
        if isinstance(self.owner, type):
            return f"{self.module}.{self.owner.__name__}.{self.name}"
        return f"{self.module}.{self.name}"


def watch(module: ModuleType) -> None:
    classes = (each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__)
    for owner in (module, *classes):
        _originals[owner] = {name: copy(each) if _is_table(name, each) else each for name, each in vars(owner).items()}


def changes() -> set[Change]:
    found = set()
    for owner, originals in _originals.items():
        now = vars(owner)
        # A new name matters in a class, where it hides an inherited one.
        for name in originals.keys() | now.keys() if isinstance(owner, type) else originals:
            if not _is_same(name, originals.get(name, MISSING), now.get(name, MISSING)):
                found.add(Change(owner, name))
    return found


def spread(change: Change) -> None:
    """Give a replaced function to the modules that imported it by name, so the order of imports does not matter."""
    for alias in _aliases(change, _originals[change.owner].get(change.name, MISSING)):
        setattr(alias.owner, alias.name, getattr(change.owner, change.name))


def _aliases(change: Change, value: Any) -> list[Change]:
    """The other places where modules hold this value under the name of the change."""
    original = _originals[change.owner].get(change.name)
    if getattr(original, "__module__", None) != change.module or not isinstance(change.owner, ModuleType):
        return []
    modules = (owner for owner in _originals if isinstance(owner, ModuleType))
    return [Change(module, change.name) for module in modules if vars(module).get(change.name, MISSING) is value]


def _is_table(name: str, value: Any) -> bool:
    return name.isupper() and type(value) in (dict, list, set)


def _is_same(name: str, original: Any, now: Any) -> bool:
    if _is_table(name, original):
        return bool(original == now)
    is_pythons_own = name.startswith("__") and not callable(now)
    is_profiled = getattr(now, "hooked", None) is True  # PyTorch wraps the `step` of every optimizer class
    return now is original or is_pythons_own or (is_profiled and now.__wrapped__ is original)
