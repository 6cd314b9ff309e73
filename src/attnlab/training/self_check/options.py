"""Finds the typed options that a user's code never reads.

The code is read and not run, so an option also counts if it is needed only in decoding, or late in training.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from operator import attrgetter
from types import CodeType
from typing import Any

from attnlab import registry
from attnlab.config.schema import RunConfig
from attnlab.registry import Part

GET_KEYWORDS = ("model.activation", "model.init")  # these parts get their options as arguments
BY_TEXT = {"getattr", "attrgetter"}  # code that uses these may read an option whose name it has as a text
ALL_AT_ONCE = {"vars", "asdict", "options"}  # and code that uses these may read any option


def unread_options(config: RunConfig) -> list[tuple[str, Part]]:
    """Each key, with the part that declares it."""
    typed = []
    for part in registry.every_part():
        if part.is_builtin or not any(used.extends(part) for used in config.plugin_parts):
            continue
        for name, option in part.options.items():
            turns_it_on = part.key == "model.switch" and name == part.name  # attnlab reads this one
            if not turns_it_on and attrgetter(part.section + name)(config) != option.default:
                typed.append((name, part))
    if not typed:
        return []
    code = Reachable([part.definition for part in config.plugin_parts])
    return [(part.section + name, part) for name, part in typed if not code.reads(name) and not _is_used(name, part)]


class Reachable:
    """All the code that some classes and functions can call, outside Python, torch, NumPy and attnlab."""

    def __init__(self, definitions: list[Any]) -> None:
        self.names: set[str] = set()  # of globals and attributes
        self.attributes: set[str] = set()  # that are read from something other than `self`
        self.texts: set[str] = set()
        seen: dict[int, object] = {}
        waiting = list(definitions)
        while waiting:
            thing = waiting.pop()
            if id(thing) not in seen:
                seen[id(thing)] = thing
                waiting += self._visit(thing)

    def reads(self, option: str) -> bool:
        if option in self.attributes or self.names & ALL_AT_ONCE:
            return True
        is_spelt = any(option.startswith(text) or option.endswith(text) for text in self.texts if text)
        return is_spelt and bool(self.names & BY_TEXT)

    def _visit(self, thing: Any) -> list[Any]:
        """Reads one thing, and returns what it leads to."""
        if isinstance(thing, str):
            self.texts.add(thing)
            return []
        if isinstance(thing, dict):
            return [*thing, *thing.values()]
        if isinstance(thing, list | tuple | set | frozenset):
            return list(thing)
        if isinstance(thing, partial):
            return [thing.func, thing.args, thing.keywords]
        if isinstance(thing, property):
            return [thing.fget]
        if inspect.ismethod(thing):
            return [thing.__func__, thing.__self__]
        if inspect.isfunction(thing):
            return self._visit_function(thing)
        if inspect.isclass(thing):
            return [] if _is_library(thing.__module__) else [*vars(thing).values(), *thing.__bases__]
        if inspect.ismodule(thing):
            return []
        wrapped = [getattr(thing, name, None) for name in ("__wrapped__", "func")] if _is_wrapper(thing) else []
        if _is_library(type(thing).__module__):
            return wrapped
        return [type(thing), *getattr(thing, "__dict__", {}).values()]

    def _visit_function(self, function: Any) -> list[Any]:
        further = [getattr(function, "__wrapped__", None)]
        if _is_library(function.__globals__.get("__name__", "")):
            return further
        names: set[str] = set()
        for code in _nested(function.__code__):
            names.update(code.co_names)
            further.append(code.co_consts)
            for before, instruction in pairwise(dis.get_instructions(code)):
                if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and _loaded(before)[-1:] != ("self",):
                    self.attributes.add(instruction.argval)
        self.names |= names
        further += [function.__defaults__, *inspect.getclosurevars(function).nonlocals.values()]
        # A module is named by a global, or by an `import` inside the function.
        used = [function.__globals__.get(name, sys.modules.get(name)) for name in names]
        for thing in used:  # the list grows as modules are opened
            if inspect.ismodule(thing) and not _is_library(thing.__name__):
                members = [vars(thing).get(name) for name in names]
                used += [member for member in members if not any(member is known for known in used)]
        return further + used


def _is_used(argument: str, part: Part) -> bool:
    """For an option that comes as a keyword argument."""
    if part.key not in GET_KEYWORDS:
        return False
    function = inspect.unwrap(part.definition)
    if not inspect.isfunction(function) or argument not in inspect.signature(function).parameters:
        return True  # it is passed on under another name
    instructions = (instruction for code in _nested(function.__code__) for instruction in dis.get_instructions(code))
    return any(argument in _loaded(instruction) for instruction in instructions)


def _loaded(instruction: dis.Instruction) -> tuple[str, ...]:
    """The local variables that it reads. From Python 3.13 on, one instruction can name two."""
    if "LOAD_FAST" not in instruction.opname and instruction.opname != "LOAD_DEREF":
        return ()
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_wrapper(thing: object) -> bool:
    """Such as `staticmethod`, `cache` and `cached_property`."""
    return type(thing).__module__ in ("builtins", "functools")


def _is_library(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package in sys.stdlib_module_names or package in ("attnlab", "torch", "numpy")
