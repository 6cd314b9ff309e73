"""A name stays as it was written. Hydra and YAML would read 1.10 or 007 as a number, and `${a}` as another key."""

import re
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, get_args

import yaml

from attnlab.config.schema import RunConfig
from attnlab.config.setting import declared_settings

YAML_TEXT, YAML_NULL = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"


class Name(Enum):
    ONE = "one name, or null"
    LIST = "a list of names, or null"
    COLUMN = "a name, the number of a column, or null"


def name_keys() -> dict[str, Name]:
    """The keys whose value is free text, with those of the plugins that are loaded."""
    kinds = {each.key: _kind(each.hint) for each in declared_settings(RunConfig) if each.rule.choices is None}
    return {key: kind for key, kind in kinds.items() if kind} | {"variant": Name.ONE}


def is_column_number(text: str) -> bool:
    return bool(re.fullmatch(r"0|-?[1-9][0-9]*", text))


def escaped(value: Any) -> Any:
    """In the form that OmegaConf reads as plain text."""
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def unescaped(text: str) -> str:
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", text)


def with_quoted_names(text: str) -> str:
    """A YAML file in which each name has quotation marks."""
    root = yaml.compose(text, yaml.SafeLoader)
    if root is None:
        return "{}"
    _visit(root, "", name_keys() | {"label_names": Name.LIST, "languages": Name.LIST, "probes": Name.LIST})
    return str(yaml.serialize(root, allow_unicode=True))


def _visit(node: yaml.Node, path: str, names: dict[str, Name]) -> None:
    """A key may stand at any depth, as in study.variants.small.data.classes."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if path == ".study.variants" and key.value != "<<":
                _quote(key)
            _visit(value, f"{path}.{key.value}", names)
        return
    kind = next((kind for key, kind in names.items() if path.endswith(f".{key}")), None)
    if kind is not None:
        is_axis = path.startswith(".study.grid.") and isinstance(node, yaml.SequenceNode)
        for value in node.value if is_axis else [node]:
            _quote_value(value, kind)


def _quote_value(node: yaml.Node, kind: Name) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _quote(item)
    elif node.tag != YAML_NULL and not (kind is Name.COLUMN and is_column_number(str(node.value))):
        _quote(node)


def _quote(node: yaml.Node) -> None:
    if isinstance(node, yaml.ScalarNode):
        node.tag = YAML_TEXT
        node.style = '"'


@cache
def _kind(hint: Any) -> Name | None:
    allowed = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    if str in allowed:
        return Name.COLUMN if int in allowed else Name.ONE
    return Name.LIST if tuple[str, ...] in allowed else None
