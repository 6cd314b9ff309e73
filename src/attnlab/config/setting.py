"""How one config key is declared: its default, its meaning, its valid values and when it applies."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import cache
from operator import attrgetter
from types import GenericAlias
from typing import Any, ClassVar, NamedTuple

from attnlab import registry
from attnlab.registry import Part


@dataclass(frozen=True, eq=False)
class When:
    """A condition on the whole run, and its wording in messages."""

    wording: str | Callable[[], str]  # a function if it lists parts, since plugins add more
    holds: Callable[[Any], bool]

    @property
    def text(self) -> str:
        return self.wording if isinstance(self.wording, str) else self.wording()


@dataclass(frozen=True)
class Registered(Collection[str]):
    """The choices of a key whose values are parts."""

    key: str
    per_layer: bool = False  # `a/b` is valid too

    def __iter__(self) -> Iterator[str]:
        return iter(registry.parts(self.key))

    def __len__(self) -> int:
        return len(registry.parts(self.key))

    def __contains__(self, name: object) -> bool:
        names = str(name).split("/") if self.per_layer else [name]
        return all(one in registry.parts(self.key) for one in names)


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


def for_parts(key: str, fits: Callable[[Part], Any]) -> When:
    """Holds where the run uses a fitting part for this key."""

    @registry.once_per_parts
    def wording() -> str:
        fitting = [part for part in registry.parts(key).values() if fits(part)]
        if key == "model.switch":
            return " or ".join(map(str, fitting))
        return f"{key}={' or '.join(part.name for part in fitting)}"

    return When(wording, lambda run: any(map(fits, run.parts(key))))


def wanted_by(key: str, wanted: str) -> When:
    """Holds where the run's part for `key` lists `wanted` among its `keys`."""
    return for_parts(key, lambda part: wanted in part.trait("keys", ()))


def unless_ignored_by(key: str, wanted: str) -> When:
    """Holds unless the run's parts for `key` list `wanted` in their `ignores`. A user's part may read any key."""
    return for_parts(key, lambda part: wanted not in part.trait("ignores", ()))


@dataclass(frozen=True)
class Section:
    """Keys with one prefix: the fields of the dataclass, and the options of registered parts."""

    prefix: ClassVar[str] = ""
    options: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True)  # those that are not at their default

    def __getattr__(self, name: str) -> Any:
        for option, value in self.__dict__.get("options", ()):
            if option == name:
                return value
        owner = None if name.startswith("_") else options_of(type(self)).get(name)
        if owner:
            return owner.options[name].default
        raise AttributeError(f"There is no config key {self.prefix}{name}")


def options_of(section: type) -> dict[str, Part]:
    """The options in this section, each with the part that registered it."""
    if not issubclass(section, Section):
        return {}
    return registry.options(section.prefix)


@dataclass(frozen=True)
class Declared:
    key: str
    hint: Any  # the type of its value
    default: Any
    rule: Rule


@registry.once_per_parts
def declared_settings(section: type, prefix: str = "") -> list[Declared]:
    """Every key of a config dataclass and of its sections, with the options of the parts that are registered now."""
    own, inner = _declared_fields(section, prefix)
    found = [declared for name, kind in inner.items() for declared in declared_settings(kind, f"{prefix}{name}.")]
    return found + own + [declared_option(name, owner, prefix) for name, owner in options_of(section).items()]


@cache
def _declared_fields(section: type, prefix: str) -> tuple[list[Declared], dict[str, type]]:
    """Its own keys, and the dataclass of each section in it."""
    keys = [each for each in fields(section) if "rule" in each.metadata]
    inner = {
        each.name: each.type for each in fields(section) if isinstance(each.type, type) and is_dataclass(each.type)
    }
    return [Declared(prefix + each.name, each.type, each.default, each.metadata["rule"]) for each in keys], inner


@cache
def declared_option(name: str, owner: Part, prefix: str) -> Declared:
    option = owner.options[name]
    default = option.default
    hint = GenericAlias(tuple, (type(default[0]), ...)) if isinstance(default, tuple) else type(default)
    bounds: dict[str, Any] = option.bounds
    when = for_parts(owner.key, lambda part: part.extends(owner))
    if owner.key == "model.switch" and name == owner.name:
        when = When("built-in models that call the hooks of this switch", lambda run: run.calls_hooks_of(owner))
    return Declared(prefix + name, hint, default, Rule(option.help or f"An option of {owner}", when=when, **bounds))


class Setting(NamedTuple):
    key: str
    value: Any
    default: Any
    rule: Rule


def settings(config: Any, prefix: str = "") -> Iterator[Setting]:
    """Every key of a config, with its value."""
    for declared in declared_settings(type(config), prefix):
        value = attrgetter(declared.key.removeprefix(prefix))(config)
        yield Setting(declared.key, value, declared.default, declared.rule)


def as_dict(config: Any, plugin_parts: Collection[Part] | None = None) -> dict[str, Any]:
    """Nested plain values. With `plugin_parts`, the options of the user's other parts are left out."""
    if not isinstance(config, Section):
        return asdict(config)
    values = {each.name: getattr(config, each.name) for each in fields(config) if each.name != "options"}
    for name, owner in options_of(type(config)).items():
        if owner.is_builtin or plugin_parts is None or any(part.extends(owner) for part in plugin_parts):
            values[name] = getattr(config, name)
    return {name: as_dict(each, plugin_parts) if is_dataclass(each) else each for name, each in values.items()}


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
