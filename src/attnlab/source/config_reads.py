"""Which config keys a user's part reads. The config is followed from its constructor through the user's source."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from attnlab.source.fingerprint import parse

ANYTHING = "*"  # the config goes to a place that cannot be followed, such as `vars(config)`
KNOWN_READERS = {"build_norm": ("norm_type", "bias", "d_model")}  # functions of attnlab that take a config
KNOWN_BASES = ("Switch", "Positions", "Attention")  # they keep it as `self.config`


@dataclass(frozen=True)
class Place:
    """An expression that holds the config inside one function."""

    function: Any
    expression: str  # such as "config" or "self.config"
    owner: type | None  # the class of `self`


Found = Iterator[str | Place]  # names that are read, and further places


def names_read(definition: Any) -> frozenset[str]:
    """Each X of `config.X`, for a class or function whose first argument is the config."""
    names: set[str] = set()
    seen: set[str | Place] = set()
    waiting = list(_passed_to(definition, 0))
    while waiting:
        found = waiting.pop()
        if isinstance(found, str):
            names.add(found)
        elif found not in seen:
            seen.add(found)
            waiting += _uses(found)
    return frozenset(names)


def _passed_to(callee: Any, argument: int | str, owner: type | None = None) -> Found:
    """`argument` is a position or a keyword. With an `owner`, the callee is a method."""
    if inspect.isclass(callee):
        yield from _passed_to(callee.__init__, argument, callee)
        return
    callee = inspect.unwrap(callee)
    is_attnlabs = str(getattr(callee, "__module__", "")).startswith("attnlab.")
    if is_attnlabs and callee.__name__ in KNOWN_READERS:
        yield from KNOWN_READERS[callee.__name__]
    elif is_attnlabs and owner and callee.__qualname__.partition(".")[0] in KNOWN_BASES:
        yield from _kept_as("config", owner)
    elif _syntax(callee) is None:
        yield ANYTHING
    else:
        code = callee.__code__
        parameters = code.co_varnames[1 if owner else 0 : code.co_argcount]
        by_argument = dict(enumerate(parameters)) | {name: name for name in parameters}
        yield Place(callee, by_argument[argument], owner) if argument in by_argument else ANYTHING


def _uses(place: Place) -> Found:
    function = _syntax(place.function)
    assert function
    parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
    for node, parent in parents.items():
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if not is_read or ast.unparse(node) != place.expression:
            continue
        if isinstance(parent, ast.Attribute):
            yield parent.attr
        elif isinstance(parent, ast.Call):
            yield from _called(parent, parent.args.index(node), place)  # type: ignore[arg-type]
        elif isinstance(parent, ast.keyword) and parent.arg:
            yield from _called(parents[parent], parent.arg, place)
        else:
            yield from _assigned(_target(node, parents), place)


def _called(call: Any, argument: int | str, place: Place) -> Found:
    first, *rest = ast.unparse(call.func).split(".")
    if place.owner and first in ("self", "super()") and len(rest) == 1:
        classes = place.owner.__mro__
        methods = [vars(base)[rest[0]] for base in classes if rest[0] in vars(base) and not _is_torchs(base)]
        methods = [method for method in methods if method is not place.function]
        for method in methods or [None]:
            yield from _passed_to(method, argument, place.owner)
        return
    callee = reduce(lambda thing, name: getattr(thing, name, None), rest, place.function.__globals__.get(first))
    is_method = len(rest) > 0 and rest[-1] == "__init__"  # Base.__init__(self, config)
    yield from _passed_to(None if is_method else callee, argument)


def _target(value: ast.AST, parents: dict[ast.AST, ast.AST]) -> ast.AST | None:
    """What it is assigned to, also in `a, b = config, causal`."""
    parent = parents[value]
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1:
        return parent.targets[0]
    if isinstance(parent, ast.Tuple):
        targets = getattr(_target(parent, parents), "elts", [])
        if len(targets) == len(parent.elts):
            return targets[parent.elts.index(value)]  # type: ignore[arg-type]
    return None


def _assigned(target: ast.AST | None, place: Place) -> Found:
    if isinstance(target, ast.Name):
        yield Place(place.function, target.id, place.owner)
    elif isinstance(target, ast.Attribute) and ast.unparse(target.value) == "self" and place.owner:
        yield from _kept_as(target.attr, place.owner)
    else:
        yield ANYTHING


def _kept_as(attribute: str, owner: type) -> Found:
    """Every method can read it. So can code that gets the object, as in `block.config.heads`."""
    members = [member for base in owner.__mro__ for member in vars(base).values()]
    functions = [inspect.unwrap(getattr(member, "fget", member)) for member in members]
    for function in filter(_syntax, functions):
        yield Place(function, f"self.{attribute}", owner)
        for node in ast.walk(_module(function) or ast.Pass()):
            inner = node.value if isinstance(node, ast.Attribute) else None
            if isinstance(inner, ast.Attribute) and inner.attr == attribute and ast.unparse(inner.value) != "self":
                yield node.attr  # type: ignore[attr-defined]


def _is_torchs(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("torch", "builtins")


def _module(function: Any) -> ast.Module | None:
    """The user's file that defines it, as the command read it."""
    namespace = getattr(function, "__globals__", {})
    content = getattr(namespace.get("__loader__"), "content", None)
    if content is None or namespace["__name__"].startswith("attnlab."):
        return None
    return parse(content, Path(namespace["__file__"]))


def _syntax(function: Any) -> ast.FunctionDef | None:
    for node in ast.walk(_module(function) or ast.Pass()):
        if isinstance(node, ast.FunctionDef):
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first_line == function.__code__.co_firstlineno:
                return node
    return None
