"""The parts that a config key can name. Built-in parts and a user's parts are registered in the same way."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from attnlab.errors import UserError, suggest
from attnlab.source.declarations import declarations
from attnlab.source.snapshot import PACKAGE, sources

Definition = TypeVar("Definition")

# For each key: the class that its parts extend, or the arguments with which they are called.
KEYS: dict[str, str | tuple[str, ...]] = {
    "model.architecture": ("config", "vocab_size", "has_source", "classes"),
    "model.switch": "Switch",
    "model.pe": "attnlab.Positions",
    "model.attention": "attnlab.Attention",
    "model.sublayers": "torch.nn.Module",
    "model.activation": ("x",),
    "model.norm_type": ("config",),
    "model.init": ("module",),
    "optimizer.name": ("groups", "config"),
    "optimizer.schedule": ("step", "steps", "config"),
    "task": "attnlab.Task",
    "data": ("split", "config"),
    "metric": ("predictions", "references"),
}
BUILTIN_KEYS = ("model.architecture", "model.switch")  # a user cannot register parts for these
DIRECTIONS = ("higher", "lower")
METRIC_KINDS = ("usual_metrics", "other_metrics", "metrics")  # the attributes in which a task declares them
OPTION_TYPES = (bool, int, float, str)

reserved_keys: set[str] = set()  # filled in by the config classes, whose own keys no option may take
_builtin: dict[str, dict[str, "Part"]] = {}
_builtin_sources: dict[str, bytes] = {}
_options: dict[str, dict[str, "Part"]] = {}
_users: dict[str, dict[str, "Part"]] = {key: {} for key in KEYS}


@dataclass(frozen=True)
class Option:
    default: Any
    help: str = ""
    bounds: dict[str, float] = field(default_factory=dict)


def option(default: Any, help: str, **bounds: float) -> Option:
    """An option with a help text, and with bounds such as `at_least=1`."""
    return Option(default, help, bounds)


@dataclass(frozen=True, eq=False)
class Part:
    key: str
    name: str
    options: dict[str, Option]
    definition: Any  # of a built-in part, only an outline: use `load`
    file: Path
    line: int
    is_builtin: bool = False
    better: str | None = None  # of a metric

    def __str__(self) -> str:
        return f"{self.key}={self.name}"

    @property
    def section(self) -> str:
        """The prefix of its options' keys."""
        return "" if self.key == "task" else f"{self.key.partition('.')[0]}."

    def load(self) -> Any:
        """The class or function itself. For a built-in part this may import torch."""
        if not self.is_builtin:
            return self.definition
        module = ".".join(self.file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        return getattr(import_module(module), self.definition.__name__)

    def with_options(self, section: Any) -> Any:
        """The function, with the values of its options as keyword arguments."""
        values = {name: getattr(section, name) for name in self.options}
        return partial(self.load(), **values) if values else self.load()

    def trait(self, name: str, default: Any = None) -> Any:
        """A fact that the part declares about itself: a class attribute, or an argument of `declare`."""
        return self.better if name == "better" else getattr(self.definition, name, default)

    def overrides(self, method: str) -> bool:
        return sum(method in vars(each) for each in self.definition.__mro__) > 1

    def extends(self, other: "Part") -> bool:
        """Whether it is `other` or a subclass of it, and so has its options."""
        bases = getattr(self.definition, "__mro__", ())
        if other.is_builtin:
            own = (each.__name__ for each in bases if each.__module__.startswith("attnlab."))
            return self is other or other.definition.__name__ in own
        return self is other or (other.definition in bases and other.definition is not self.definition)


def parts(key: str) -> dict[str, Part]:
    """The built-in parts, then the user's."""
    if _builtin_sources != sources():
        _read_builtin()
    return _builtin[key] | _users[key]


def find(key: str, name: Any) -> Part:
    choices = parts(key)
    if not isinstance(name, str) or name not in choices:
        raise UserError(f"{key}={name} is not valid. {suggest(str(name), choices)}{own_part_hint(key)}")
    return choices[name]


def own_part_hint(key: str) -> str:
    return " For a part of your own, add plugins=FILE." if key in KEYS and key not in BUILTIN_KEYS else ""


def every_part() -> list[Part]:
    return [part for key in KEYS for part in parts(key).values()]


def options(section: str) -> dict[str, Part]:
    """The options under a prefix such as "model.", each with its part."""
    if _builtin_sources != sources():
        _read_builtin()
    if section not in _options:  # kept, because a model may read an option in every step
        _options[section] = {name: part for part in every_part() if part.section == section for name in part.options}
    return _options[section]


def register(key: str, name: str, /, **options: Any) -> Callable[[Definition], Definition]:
    """Inside attnlab this only marks a definition, for `source/declarations.py` to read."""
    if not sys._getframe(1).f_globals["__name__"].startswith("attnlab."):
        raise UserError("In a file of your own, write `import attnlab` and `@attnlab.register(...)`.")
    return lambda definition: definition


def declare(**traits: Any) -> Callable[[Definition], Definition]:
    """Gives a function the facts that a class would have as attributes."""

    def decorate(function: Any) -> Any:
        vars(function).update(traits)
        return function

    return decorate


def users_part(key: str, name: str, options: dict[str, Any], definition: Any, file: Path, line: int) -> Part:
    """Checked against the built-in parts."""
    with _located(file, line):
        part = _make(key, name, options, definition, file, line)
        _check_definition(part)
        _check_free(part, [each for each in every_part() if each.is_builtin])
    return part


def add(part: Part) -> None:
    with _located(part.file, part.line):
        _check_free(part, every_part())
    _users[part.key][part.name] = part
    _options.clear()


def remove(files: set[Path]) -> None:
    """Forget the user's parts that these files registered."""
    for key, named in _users.items():
        _users[key] = {name: part for name, part in named.items() if part.file not in files}
    _options.clear()


@contextmanager
def _located(file: Path, line: int) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}, line {line}: {error}") from None


def _read_builtin() -> None:
    found: list[Part] = []
    for each in declarations(option):
        with _located(PACKAGE / each.file, each.line):
            part = _make(each.key, each.name, each.options, each.outline, PACKAGE / each.file, each.line, True)
            _check_free(part, found)
        found.append(part)
    _builtin.update({key: {part.name: part for part in found if part.key == key} for key in KEYS})
    _options.clear()
    _builtin_sources.clear()
    _builtin_sources.update(sources())


def _make(
    key: str, name: str, options: dict[str, Any], definition: Any, file: Path, line: int, is_builtin: bool = False
) -> Part:
    keys = [each for each in KEYS if is_builtin or each not in BUILTIN_KEYS]
    if key not in keys:
        raise UserError(f"No part can be registered for the key {key}. {suggest(str(key), keys)}")
    if not re.fullmatch(r"(?!(null|true|false|nan|inf)$)[a-z][\w-]*", str(name), re.ASCII | re.IGNORECASE):
        raise UserError(
            f"{name!r} cannot be the name of a part. "
            "Start with a letter, and use only letters, digits and _, such as my_idea."
        )
    if key == "metric":
        if options.keys() != {"better"} or options["better"] not in DIRECTIONS:
            raise UserError('A metric needs better="higher" or better="lower", and takes no other option.')
        return Part(key, name, {}, definition, file, line, is_builtin, options["better"])
    checked = {each: _option(each, value) for each, value in options.items()}
    return Part(key, name, checked, definition, file, line, is_builtin)


def _option(name: str, value: Any) -> Option:
    given = value if isinstance(value, Option) else Option(value)
    default = tuple(given.default) if isinstance(given.default, list) else given.default
    kinds = set(map(type, default)) if isinstance(default, tuple) else {type(default)}
    if len(kinds) != 1 or not kinds <= set(OPTION_TYPES):
        raise UserError(
            f"The option {name} takes its type from its default, which is {given.default!r}. "
            "Give it a number, a text, True or False, or a list of values of one such type."
        )
    return Option(default, given.help, given.bounds)


def _check_definition(part: Part) -> None:
    shape, definition = KEYS[part.key], part.definition
    bases = [each.__name__ for each in getattr(definition, "__mro__", ())]
    if isinstance(shape, str):
        if shape.rpartition(".")[2] not in bases:
            raise UserError(f"A part for {part.key} must be a subclass of {shape}.")
        return
    options = {} if "config" in shape else part.options  # without a config, they come as keyword arguments
    wrong = UserError(f"A part for {part.key} must be a function of ({', '.join([*shape, *options])}).")
    if bases and part.key != "model.norm_type":
        raise wrong
    try:
        with suppress(ValueError):  # a function written in C may have no signature
            inspect.signature(definition).bind(*shape, **options)
    except TypeError:
        raise wrong from None


def _check_free(part: Part, others: list[Part]) -> None:
    for other in others:
        where = "attnlab" if other.is_builtin else f"{other.file}, line {other.line}"
        if (other.key, other.name) == (part.key, part.name):
            raise UserError(f"The name {part} is taken by {where}. Choose another name.")
        for name in part.options.keys() & other.options.keys() if other.section == part.section else ():
            raise UserError(f"The option {part.section}{name} is taken by {other} ({where}). Choose another name.")
    of_tasks = (other.trait(kind, {}) for other in others if other.is_builtin for kind in METRIC_KINDS)
    if part.key == "metric" and not part.is_builtin and any(part.name in declared for declared in of_tasks):
        raise UserError(f"The name {part} is taken by attnlab. Choose another name.")
    for name in part.options:
        if part.section + name in reserved_keys:
            raise UserError(f"The option {part.section}{name} is taken by attnlab. Choose another name.")
