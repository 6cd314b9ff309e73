"""What a live function or class does, as a value that can be compared with a fresh import of its file."""

import dis
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from attnlab.source.user_code import is_users


def behaviour(value: Any, seen: frozenset[int] = frozenset()) -> Any:
    """The user's bytecode, and the plain values that it reads. Anything else counts only by its type."""
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return repr(value)
    if id(value) in seen:
        return "itself"
    return type(value).__name__, [behaviour(each, seen | {id(value)}) for each in _contents(value)]


def _contents(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | dict):
        return [*value.keys(), *value.values()] if isinstance(value, dict) else list(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType) and is_users(Path(value.__code__.co_filename)):
        read = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        return [value.__code__, value.__defaults__, read, [cell.cell_contents for cell in value.__closure__ or ()]]
    if isinstance(value, type | ModuleType):
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__, value)
        file = getattr(module, "__file__", None)
        is_own = is_users(Path(file)) if file else isinstance(module, type)
        if is_own:
            members = [each for name, each in vars(value).items() if callable(each) or not name.startswith("__")]
            return [*members, *getattr(value, "__bases__", ())]
    return []


def _global_names(code: CodeType) -> list[str]:
    own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    return own + [name for each in code.co_consts if isinstance(each, CodeType) for name in _global_names(each)]
