"""A hash of what a source file does. Comments, docstrings, formatting, help texts and messages do not count."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import digest

# Calls whose text is only for people. The number is the argument that holds it; None means every argument.
LEVELS = ("debug", "info", "warning", "error")
SPEAKS: dict[str, int | None] = dict.fromkeys(
    [
        "print",
        "warnings.warn",
        "UserError",
        *(f"{log}.{level}" for log in ("log", "logger", "logging") for level in LEVELS),
    ]
)
SPEAKS_IN_ATTNLAB = SPEAKS | {"setting": 1, "option": 1, "When": 0, "notes.append": None, "self.notes.append": None}
MESSAGE_VARIABLES = ("cause", "message", "notice", "advice")  # in attnlab, these hold only text for people
MAY_SPEAK = (ast.Assert, ast.Raise, ast.Call, ast.Assign)


@cache
def parse(content: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(content, path)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        cause = getattr(error, "msg", error)
        raise UserError(f"{path}, line {line}: {cause}. Correct it and repeat the command.") from error


@cache
def fingerprint(content: bytes, path: Path) -> str:
    is_ours = path.is_relative_to(Path(__file__).resolve().parent.parent)
    return digest(_outline(parse(content, path), SPEAKS_IN_ATTNLAB if is_ours else SPEAKS), 8)


def has_fingerprint(content: bytes, path: Path, recorded: str | None) -> bool:
    """Also if it was recorded in format 1, at a time when all messages counted."""
    return recorded == fingerprint(content, path) or recorded == digest(_outline(parse(content, path), None), 8)


def _outline(node: Any, speaks: dict[str, int | None] | None, is_message: bool = False) -> Any:
    """Like `ast.dump`, but equal across Python versions, which differ in their empty fields."""
    if not isinstance(node, ast.AST):
        return ascii(node)
    if is_message and _is_text(node):
        return "text"
    if speaks is SPEAKS_IN_ATTNLAB and isinstance(node, ast.FunctionDef) and node.name.endswith("notice"):
        return "a function that only words a message"
    is_joined_message = is_message and isinstance(node, ast.BinOp | ast.IfExp)
    spoken = _spoken(node, speaks, is_raised=is_message) if isinstance(node, MAY_SPEAK) else ()
    fields = {}
    for name in node._fields:  # a plain loop, because every command does this for each node of the source
        value = getattr(node, name, None)
        if isinstance(value, list):
            if value:
                fields[name] = [_outline(each, speaks, each in spoken) for each in value if not _is_docstring(each)]
        elif value is not None:
            fields[name] = _outline(value, speaks, is_joined_message or value in spoken)
    return [type(node).__name__, fields]


def _spoken(node: ast.AST, speaks: dict[str, int | None] | None, is_raised: bool) -> list[Any]:
    """The children of this node that are messages. Without `speaks`, nothing is."""
    if speaks is None:
        return []
    if isinstance(node, ast.Assert | ast.Raise):
        return [node.msg if isinstance(node, ast.Assert) else node.exc]
    if isinstance(node, ast.Assign) and speaks is SPEAKS_IN_ATTNLAB and _dotted(node.targets[0]) in MESSAGE_VARIABLES:
        return [node.value]
    if isinstance(node, ast.Call):
        name = _dotted(node.func).removeprefix("attnlab.")
        if name in speaks or (is_raised and name.endswith(("Error", "Exception", "Diverged"))):
            index = speaks.get(name)
            return node.args if index is None else node.args[index : index + 1]
    return []


def _dotted(node: ast.expr) -> str:
    return f"{_dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
