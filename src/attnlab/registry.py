"""The parts that a config key can name. Built-in parts and a user's parts are registered in the same way."""

import inspect
import pickle
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from attnlab.errors import UserError, suggest
from attnlab.source.config_reads import names_read
from attnlab.source.description import Description, describe, described_parts
from attnlab.source.fingerprint import parse
from attnlab.source.snapshot import PACKAGE, module_name, sources, use_snapshot

Definition = TypeVar("Definition")
Value = TypeVar("Value")

# For each key: the class that its parts extend, or the arguments with which they are called.
KEYS: dict[str, str | tuple[str, ...]] = {
    "model.architecture": "torch.nn.Module",
    "model.stack": "torch.nn.Module",
    "model.block": "torch.nn.Module",
    "model.switch": "attnlab.Switch",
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
CONSTRUCTORS = {  # the arguments with which a module is built
    "model.architecture": ("config", "vocab_size"),
    "model.stack": ("config", "layers"),
    "model.block": ("config", "sublayers"),
    "model.switch": ("config",),
    "model.sublayers": ("config", "causal"),
}
MAY_BE_CLASSES = ("model.norm_type", "optimizer.name")
DIRECTIONS = ("higher", "lower")
METRIC_KINDS = ("usual_metrics", "other_metrics", "metrics")  # the attributes in which a task declares them
OPTION_TYPES = (bool, int, float, str)

reserved_keys: set[str] = set()  # filled in by the config classes, whose own keys no option may take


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
    description: Description
    module: str  # the one that registered it
    file: Path
    line: int
    better: str | None = None  # of a metric
    definition: Any = None  # None for a built-in part that is known from its description: use `load`

    def __str__(self) -> str:
        """As it is typed."""
        if self.key == "model.switch":
            return f"model.{self.name}=true"
        return f"{self.key}={self.name}"

    @property
    def section(self) -> str:
        """The prefix of its options' keys."""
        return "" if self.key == "task" else f"{self.key.partition('.')[0]}."

    @cached_property
    def is_builtin(self) -> bool:
        return self.module.startswith("attnlab.")

    @cached_property
    def reads(self) -> frozenset[str]:
        """For a user's part of the model: each X of `config.X` in its code."""
        gets_no_config = self.key in ("model.activation", "model.init")
        if self.is_builtin or self.section != "model." or gets_no_config:
            return frozenset()
        return names_read(self.definition)

    def load(self) -> Any:
        """The class or function itself. For a built-in part this may import torch."""
        if not self.is_builtin:
            return self.definition
        module = import_module(self.module)
        if self.description.name:  # looked up by name, so that a plugin can replace it
            return getattr(module, self.description.name)
        return _known.imported[str(self)].definition

    def with_options(self, section: Any) -> Any:
        """The function, with the values of its options as keyword arguments."""
        values = {name: getattr(section, name) for name in self.options}
        return partial(self.load(), **values) if values else self.load()

    def trait(self, name: str, default: Any = None) -> Any:
        """A fact that the part declares about itself: a class attribute, or an argument of `declare`."""
        if name == "better":
            return self.better
        if self.is_builtin and name in self.description.traits:
            return self.description.traits[name]
        if self.is_builtin and name not in self.description.attributes:
            return default
        return getattr(self.load(), name, default)

    def overrides(self, method: str) -> bool:
        return method in self.description.overridden

    def extends(self, other: "Part") -> bool:
        """Whether it is `other` or a subclass of it, and so has its options."""
        if self is other:
            return True
        if other.is_builtin:
            return any(name in self.description.classes for name in other.description.classes[:1])
        return other.definition in getattr(self.definition, "__mro__", ())[1:]


@dataclass
class _Known:
    """The parts that this process knows."""

    builtin: dict[str, dict[str, Part]] = field(default_factory=dict)  # by key and name, from their descriptions
    described: dict[str, bytes] = field(default_factory=dict)  # the source that those belong to
    users: list[Part] = field(default_factory=list)  # of the active plugins
    imported: dict[str, Part] = field(default_factory=dict)  # registered by an ordinary `import`, or by a script
    is_loading_plugin: bool = False
    derived: dict[tuple[Any, ...], Any] = field(default_factory=dict)  # see `once_per_parts`


_known = _Known()


def register(key: str, name: str, /, **options: Any) -> Callable[[Definition], Definition]:
    """A decorator that makes `name` a value of the config key. Each option becomes a key of the same section."""
    caller = sys._getframe(1)
    namespace = caller.f_globals
    file = Path(caller.f_code.co_filename)
    line = caller.f_lineno

    def decorate(definition: Definition) -> Definition:
        with _located(file.resolve(), line):
            part = _make(key, name, options, definition, namespace.get("__name__", ""), file.resolve(), line)
            _check_definition(part)
            _check_free(part, _rivals(part))
        if _known.is_loading_plugin and not part.is_builtin:
            use([*_known.users, part])
        elif Path(namespace.get("__file__") or "").resolve() == part.file:
            _known.imported[str(part)] = part
        else:
            raise UserError(
                "A part must be registered in a file, so that its code can be stored with the run. In a notebook, "
                "start the cell with `%%writefile mine.py`, and then train with plugins=mine.py."
            )
        return definition

    return decorate


def declare(**traits: Any) -> Callable[[Definition], Definition]:
    """Gives a function the facts that a class would have as attributes."""

    def decorate(function: Any) -> Any:
        vars(function).update(traits)
        return function

    return decorate


def once_per_parts(function: Callable[..., Value]) -> Callable[..., Value]:
    """A cache for what follows from the parts. Every cell of a sweep asks for it, and no caller may change it."""

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        _read_builtin()
        call = (function, *arguments)
        if call not in _known.derived:
            _known.derived[call] = function(*arguments)
        return _known.derived[call]

    return cached


@once_per_parts
def parts(key: str) -> dict[str, Part]:
    """The built-in parts, then the user's."""
    return _known.builtin[key] | {part.name: part for part in _known.users if part.key == key}


def find(key: str, name: Any) -> Part:
    choices = parts(key)
    if not isinstance(name, str) or name not in choices:
        raise UserError(f"{key}={name} is not valid. {suggest(str(name), choices)}{own_part_hint(key)}")
    return choices[name]


def own_part_hint(key: str) -> str:
    return " For a part of your own, add plugins=FILE." if key in KEYS else ""


@once_per_parts
def every_part() -> list[Part]:
    return [part for key in KEYS for part in parts(key).values()]


@once_per_parts
def options(section: str) -> dict[str, Part]:
    """The options under a prefix such as "model.", each with its part."""
    return {name: part for part in every_part() if part.section == section for name in part.options}


def use(users_parts: Iterable[Part]) -> None:
    """From now on, these are the user's parts that a config can name."""
    _known.users = []
    _known.derived.clear()
    for part in users_parts:
        with _located(part.file, part.line):
            _check_free(part, _known.users)
        _known.users.append(part)
        _known.derived.clear()


def users_parts() -> list[Part]:
    return list(_known.users)


def imported_by_user() -> list[Part]:
    """What the user's script, or an `import` in it, has registered. runs/plugins.py makes plugins of those files."""
    return [part for part in _known.imported.values() if not part.is_builtin]


@contextmanager
def loading_plugin() -> Iterator[None]:
    """A user's part that is registered inside can be used at once."""
    _known.is_loading_plugin = True
    try:
        yield
    finally:
        _known.is_loading_plugin = False


def is_loading_plugin() -> bool:
    return _known.is_loading_plugin


def describe_builtin() -> None:
    """Imports every built-in part, and writes out what it finds. source/description.py runs this in a new process."""
    use_snapshot(pickle.load(sys.stdin.buffer))
    _set_builtin([])  # or an import that asks for the parts would start another such process
    files = [name for name, content in sources().items() if b"register" in content]
    try:
        import_module("attnlab.config.schema")  # it reserves the names of attnlab's own keys
        for name in files:
            parse(sources()[name], PACKAGE / name)
            import_module(module_name(name))
    except UserError as error:
        sys.exit(str(error))
    except Exception:
        sys.exit(f"{traceback.format_exc()}attnlab's parts cannot be imported. Correct this and repeat the command.")
    found = sorted(_known.imported.values(), key=lambda part: (part.file.as_posix(), part.line))
    answer = pickle.dumps([_without_definition(part) for part in found])
    print(f"\n{answer.hex()}")  # on a line of its own, because a part may print when it is imported


def _without_definition(part: Part) -> Part:
    description = describe(part.definition)  # again, because a decorator above `register` may have added traits
    if getattr(sys.modules[part.module], description.name, None) is not part.definition:
        description = replace(description, name="")  # such as a lambda
    return replace(part, description=description, definition=None)


def _read_builtin() -> None:
    if _known.described is not sources():
        _set_builtin(described_parts())


def _set_builtin(found: list[Part]) -> None:
    _known.builtin = {key: {part.name: part for part in found if part.key == key} for key in KEYS}
    _known.described = sources()
    _known.derived.clear()


def _rivals(part: Part) -> list[Part]:
    """The built-in parts whose names and options it may not take."""
    if not part.is_builtin:
        import_module("attnlab.config.schema")  # it reserves the names of attnlab's own keys
        return [other for other in every_part() if other.is_builtin]
    imported = [other for other in _known.imported.values() if other.is_builtin]
    return [other for other in imported if (other.file, other.line) != (part.file, part.line)]  # not itself, reloaded


@contextmanager
def _located(file: Path, line: int) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}, line {line}: {error}") from None


def _make(key: str, name: str, options: dict[str, Any], definition: Any, module: str, file: Path, line: int) -> Part:
    if key not in KEYS:
        raise UserError(f"No part can be registered for the key {key}. {suggest(str(key), KEYS)}")
    if not re.fullmatch(r"(?!(null|true|false|nan|inf)$)[a-z][\w-]*", str(name), re.ASCII | re.IGNORECASE):
        raise UserError(
            f"{name!r} cannot be the name of a part. "
            "Start with a letter, and use only letters, digits and _, such as my_idea."
        )
    better = None
    if key == "metric":
        if options.keys() != {"better"} or options["better"] not in DIRECTIONS:
            raise UserError('A metric needs better="higher" or better="lower", and takes no other option.')
        better = options["better"]
        options = {}
    if key == "model.switch":
        options = _switch_key(name, options, module) | options
    checked = {option_name: _option(option_name, value) for option_name, value in options.items()}
    return Part(key, name, checked, describe(definition), module, file, line, better, definition)


def _switch_key(name: str, options: dict[str, Any], module: str) -> dict[str, Option]:
    """The key that turns a switch on. A built-in switch may have its key in config/model.py instead."""
    if not module.startswith("attnlab.") and hasattr(import_module("attnlab.model.switches").Switches(), name):
        raise UserError(f"A switch cannot be named {name}, because torch's modules use that name. Choose another.")
    if name in options:
        raise UserError(f"model.{name} turns the switch on and off, so it cannot be an option too. Rename the option.")
    if module.startswith("attnlab.") and f"model.{name}" in reserved_keys:
        return {}
    return {name: option(False, f"Turn the switch `{name}` on")}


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
    shape = KEYS[part.key]
    bases = [base.__name__ for base in getattr(part.definition, "__mro__", ())]
    if part.is_builtin and part.key == "model.architecture":
        return  # a function, which also builds the model for tasks with a source or with labels
    if isinstance(shape, str):
        if shape.rpartition(".")[2] not in bases:
            raise UserError(f"A part for {part.key} must be a subclass of {shape}.")
        arguments = CONSTRUCTORS.get(part.key)
        if arguments and not _takes(part.definition, arguments, {}):
            raise UserError(f"A part for {part.key} must have __init__(self, {', '.join(arguments)}).")
        return
    options = {} if "config" in shape else part.options  # without a config, they come as keyword arguments
    is_wrong_class = bool(bases) and part.key not in MAY_BE_CLASSES
    if is_wrong_class or not _takes(part.definition, shape, options):
        raise UserError(f"A part for {part.key} must be a function of ({', '.join([*shape, *options])}).")


def _takes(definition: Any, arguments: tuple[str, ...], keywords: dict[str, Any]) -> bool:
    try:
        with suppress(ValueError):  # a function written in C may have no signature
            inspect.signature(definition).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _check_free(part: Part, others: list[Part]) -> None:
    for other in others:
        where = "attnlab" if other.is_builtin else f"{other.file}, line {other.line}"
        if (other.key, other.name) == (part.key, part.name):
            raise UserError(f"The name {part} is taken by {where}. Choose another name.")
        shared = sorted(part.options.keys() & other.options.keys())
        if shared and other.section == part.section:
            raise UserError(f"The option {part.section}{shared[0]} is taken by {other} ({where}). Choose another name.")
    if part.key == "metric" and not part.is_builtin:
        declared = [other.trait(kind, {}) for other in others if other.is_builtin for kind in METRIC_KINDS]
        if any(part.name in metrics for metrics in declared):
            raise UserError(f"The name {part} is taken by attnlab. Choose another name.")
    reserved = [part.section + name for name in part.options if part.section + name in reserved_keys]
    if reserved:
        raise UserError(f"The option {reserved[0]} is taken by attnlab. Choose another name.")
