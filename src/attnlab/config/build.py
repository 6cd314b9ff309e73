"""Plain values -> dataclasses, with a message that names the key for each wrong name, type or range."""

import math
import operator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from numbers import Real
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from attnlab.config.setting import Rule, declared_option, options_of
from attnlab.errors import UserError, suggest
from attnlab.registry import own_part_hint

Config = TypeVar("Config")

TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "null"}
BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


def build(kind: type[Config], values: Any, prefix: str = "") -> Config:
    """The dataclass `kind` from nested dictionaries. Missing keys take their defaults."""
    if not isinstance(values, dict):
        raise UserError(
            f"{prefix.rstrip('.')} is a section with keys of its own, so it cannot be {show(values)}. "
            "Set one of its keys instead."
        )
    declared = _fields(kind)  # type: ignore[arg-type]
    options = options_of(kind)
    checked = {}
    for name, value in values.items():
        if name in declared:
            hint, default, rule = declared[name]
        elif name in options:
            option = declared_option(name, options[name], prefix)
            hint, default, rule = option.hint, option.default, option.rule
        else:
            raise UserError(f"{prefix}{name} is not a config key. {suggest(str(name), [*declared, *options])}")
        if type(value) is type(default) and value == default:  # true of most keys, and a sweep has thousands of cells
            continue
        checked[name] = _convert(value, hint, prefix + name)
        if rule:
            _check(checked[name], rule, prefix + name)
    config = kind(**{name: value for name, value in checked.items() if name in declared})
    return changed(config, {name: value for name, value in checked.items() if name in options})


@cache
def _fields(kind: type) -> dict[str, tuple[Any, Any, Rule | None]]:
    """The type, the default and the rule of each field."""
    hints = get_type_hints(kind)
    own = [each for each in fields(kind) if each.name != "options"]
    return {each.name: (hints[each.name], each.default, each.metadata.get("rule")) for each in own}


def changed(config: Config, changes: dict[str, Any]) -> Config:
    """A copy of a config with some dotted keys replaced, unchecked."""
    old: Any = config
    owners = options_of(type(config))
    own: dict[str, Any] = {}
    inner: dict[str, dict[str, Any]] = {}
    for key, value in changes.items():
        name, _, rest = key.partition(".")
        if rest:
            inner.setdefault(name, {})[rest] = value
        elif name in owners:
            options = dict(own.get("options", old.options)) | {name: value}
            if value == owners[name].options[name].default:
                del options[name]
            own["options"] = tuple(sorted(options.items()))
        else:
            own[name] = value
    for name, inner_changes in inner.items():
        own[name] = changed(own.get(name, getattr(old, name)), inner_changes)
    return replace(old, **own) if own else config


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
        if not isinstance(value, int):  # 1.1 may have been written as 1.10
            raise UserError(f"{key} takes text, but it got the number {value}. Put the value in quotation marks.")
        return str(value)
    names = (
        TYPE_NAMES.get(kind, "a list such as [a,b]" if get_origin(kind) is tuple else "a mapping") for kind in allowed
    )
    raise UserError(f"{key}={show(value)} is not valid: it must be {' or '.join(names)}.")


def _check(value: Any, rule: Rule, key: str) -> None:
    if value is None:
        return
    if rule.choices is not None and value not in rule.choices:
        raise UserError(f"{key}={value} is not valid. {suggest(value, rule.choices)}{own_part_hint(key)}")
    bounds = {name: getattr(rule, name) for name in BOUNDS if getattr(rule, name) is not None}
    for item in value if isinstance(value, tuple) else (value,):
        if not all(BOUNDS[name](item, bound) for name, bound in bounds.items()):
            wanted = " and ".join(f"{name.replace('_', ' ')} {bound:,}" for name, bound in bounds.items())
            raise UserError(f"{key}={show(value)} is not valid: it must be {wanted}.")
