"""How one config key is declared: its default, its meaning, its valid values and when it applies."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any


@dataclass(frozen=True)
class When:
    """A condition on the whole run, and its wording in messages."""

    text: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True)
class Rule:
    help: str
    choices: Collection[str] | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    when: When | None = None  # where this fails, the key goes back to its default
    identity: bool = True  # False for keys that cannot change a result


def setting(default: Any, help: str, **rule: Any) -> Any:
    """A dataclass field with a `Rule`. Run ids depend on the default, so a released one never changes."""
    return field(default=default, metadata={"rule": Rule(help, **rule)})


def for_tasks(*tasks: str) -> When:
    return When(f"task={' or '.join(tasks)}", lambda run: run.task in tasks)


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any
    default: Any
    rule: Rule


def settings(config: Any, prefix: str = "") -> Iterator[Setting]:
    """Every setting of a config dataclass and of its sections, under its dotted key."""
    for each in fields(config):
        value = getattr(config, each.name)
        if "rule" in each.metadata:
            yield Setting(prefix + each.name, value, each.default, each.metadata["rule"])
        elif is_dataclass(value):
            yield from settings(value, f"{prefix}{each.name}.")


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"model": {"pe": "sin"}} -> {"model.pe": "sin"}"""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            if not isinstance(branch.get(section), dict):
                branch[section] = {}
            branch = branch[section]
        branch[name] = value
    return tree
