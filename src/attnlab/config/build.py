"""Plain values -> dataclasses, with a message that names the key for each wrong name, type or range."""

import math
import operator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from numbers import Real
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from attnlab.config.setting import Rule
from attnlab.errors import UserError, suggest

Config = TypeVar("Config")

TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "null"}
BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
_hints = cache(get_type_hints)


def build(kind: type[Config], values: Any, prefix: str = "") -> Config:
    """The dataclass `kind` from nested dictionaries. Missing keys take their defaults."""
    if not isinstance(values, dict):
        raise UserError(f"{prefix.rstrip('.')} is a section with keys of its own, and cannot be {show(values)}.")
    declared = {each.name: each for each in fields(kind)}  # type: ignore[arg-type]
    checked = {}
    for name, value in values.items():
        if name not in declared:
            raise UserError(f"{prefix}{name} is not a config key. {suggest(str(name), declared)}")
        checked[name] = _convert(value, _hints(kind)[name], prefix + name)  # type: ignore[arg-type]
        if rule := declared[name].metadata.get("rule"):
            _check(checked[name], rule, prefix + name)
    return kind(**checked)


def changed(config: Config, changes: dict[str, Any]) -> Config:
    """A copy of a config with some dotted keys replaced, unchecked."""
    result: Any = config
    for key, value in changes.items():
        section, _, rest = key.partition(".")
        result = replace(result, **{section: changed(getattr(result, section), {rest: value}) if rest else value})
    return result


def show(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(show, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


def _convert(value: Any, hint: Any, key: str) -> Any:
    allowed = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if value is None and NoneType in allowed:
        return None
    for kind in allowed:
        if isinstance(kind, type) and is_dataclass(kind):
            return build(kind, value, f"{key}.")
        if kind is Any or (kind in (bool, str) and type(value) is kind):
            return value
        if is_number and (kind is float or (kind is int and value == int(value))):
            return kind(value)
        if get_origin(kind) is tuple and isinstance(value, list | tuple):
            return tuple(_convert(item, get_args(kind)[0], key) for item in value)
        if get_origin(kind) is dict and isinstance(value, dict):
            return {str(name): _convert(item, get_args(kind)[1], f"{key}.{name}") for name, item in value.items()}
    if is_number and str in allowed:
        return str(value)
    names = (
        TYPE_NAMES.get(kind, "a list such as [a,b]" if get_origin(kind) is tuple else "a mapping") for kind in allowed
    )
    raise UserError(f"{key}={show(value)} is not valid: it must be {' or '.join(names)}.")


def _check(value: Any, rule: Rule, key: str) -> None:
    if value is None:
        return
    if rule.choices is not None and value not in rule.choices:
        raise UserError(f"{key}={value} is not valid. {suggest(value, rule.choices)}")
    bounds = {name: bound for name in BOUNDS if (bound := getattr(rule, name)) is not None}
    for item in value if isinstance(value, tuple) else (value,):
        if not all(BOUNDS[name](item, bound) for name, bound in bounds.items()):
            wanted = " and ".join(f"{name.replace('_', ' ')} {bound:,}" for name, bound in bounds.items())
            raise UserError(f"{key}={show(value)} is not valid: it must be {wanted}.")
