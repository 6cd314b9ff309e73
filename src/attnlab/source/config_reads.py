"""Which config keys a user's part reads, as far as its source tells."""

import ast
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attnlab.source.fingerprint import parse

Definition = ast.ClassDef | ast.FunctionDef
ANYTHING = "*"  # the config goes to a place that cannot be followed, such as `vars(config)`
KNOWN_READERS = {"build_norm": ("norm_type", "bias", "d_model")}  # functions of attnlab that take a config
KNOWN_BASES = ("Switch", "Positions", "Attention")  # what these read is up to the built-in rules


def names_read(definition: Any, namespace: dict[str, Any]) -> frozenset[str]:
    """Each X of `config.X` in a class, and in the definitions of its file that it uses."""
    content = getattr(namespace.get("__loader__"), "content", None)  # as the command read it
    if content is None or not inspect.isclass(definition):
        return frozenset([ANYTHING])
    module = parse(content, Path(namespace["__file__"]))
    found = _follow(definition, module) if _is_in_one_file(definition) else {ANYTHING}
    if b"position_encoding" in content:
        found.add("pe")
    return frozenset(found)


def _is_in_one_file(kind: type) -> bool:
    """Whether none of its base classes could read the config unseen."""
    for base in kind.__mro__:
        is_known = base.__name__ in KNOWN_BASES or base.__module__.partition(".")[0] in ("torch", "builtins")
        if not is_known and base.__module__ != kind.__module__:
            return False
    return True


def _follow(kind: type, module: ast.Module) -> set[str]:
    definitions = [node for node in module.body if isinstance(node, Definition)]
    start = [node for node in definitions if node.name == kind.__name__]
    arguments = list(inspect.signature(kind).parameters.values())
    if not start or not arguments or arguments[0].kind is inspect.Parameter.VAR_POSITIONAL:
        return {ANYTHING}
    used = _used_by(start, definitions)
    parents = {child: node for top in used for node in ast.walk(top) for child in ast.iter_child_nodes(node)}
    holders = ["config", arguments[0].name]
    read: set[str] = set()
    for holder in holders:  # the list grows as the config gets further names
        for node, parent in parents.items():
            if _last_name(node) != holder or not isinstance(getattr(node, "ctx", None), ast.Load):
                continue
            if isinstance(parent, ast.Attribute):
                read.add(parent.attr)
                continue
            call = parents[parent] if isinstance(parent, ast.keyword) else parent
            if isinstance(call, ast.Call) and _last_name(call.func) in KNOWN_READERS:
                read.update(KNOWN_READERS[_last_name(call.func)])
                continue
            further = _further_names(node, parent, parents, used)
            if not further:
                return {ANYTHING}
            holders += [name for name in further if name not in holders]
    return read


def _used_by(start: list[Definition], definitions: list[Definition]) -> list[Definition]:
    used = list(start)
    for definition in used:  # the list grows while it is read
        named = {_last_name(node) for node in ast.walk(definition)}
        used += [other for other in definitions if other.name in named and other not in used]
    return used


def _further_names(
    node: ast.AST, parent: ast.AST, parents: dict[ast.AST, ast.AST], used: list[Definition]
) -> list[str] | None:
    """The names that the config has after this assignment or call. None if it is neither."""
    if isinstance(parent, ast.Assign):
        return _plain_names(parent.targets)
    statement = parents.get(parent)
    if isinstance(parent, ast.Tuple) and isinstance(statement, ast.Assign):  # a, b = config, causal
        targets = getattr(statement.targets[0], "elts", [])
        if len(targets) != len(parent.elts):
            return None
        return _plain_names([target for target, value in zip(targets, parent.elts, strict=True) if value is node])
    call = statement if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call):
        return None
    called = [other for other in _functions(used) if other.name == _last_name(call.func)]
    if not any(argument is node or argument is parent for argument in (*call.args, *call.keywords)):
        return None
    if not called:
        return None
    if isinstance(parent, ast.keyword):
        return [parent.arg] if parent.arg else None
    position = [argument is node for argument in call.args].index(True)
    return [name for other in called for name in _parameters(other)[position : position + 1]]


def _plain_names(targets: list[ast.expr]) -> list[str] | None:
    names = [_last_name(target) for target in targets]
    return names if all(names) else None


def _functions(definitions: list[Definition]) -> Iterator[Definition]:
    """With their methods."""
    for definition in definitions:
        yield from (node for node in ast.walk(definition) if isinstance(node, Definition))


def _parameters(definition: Definition) -> list[str]:
    """Of a function, or of a class's constructor. `self` is left out."""
    if isinstance(definition, ast.FunctionDef):
        return [parameter.arg for parameter in definition.args.args if parameter.arg != "self"]
    constructors = [node for node in definition.body if isinstance(node, ast.FunctionDef) and node.name == "__init__"]
    return _parameters(constructors[0]) if constructors else []


def _last_name(node: ast.AST) -> str:
    """`config` for both `config` and `self.config`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
