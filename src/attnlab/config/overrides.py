"""Reading and writing `key=value` arguments."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from attnlab import registry
from attnlab.config.build import show
from attnlab.config.names import Name, escaped, is_column_number, name_keys, unescaped
from attnlab.config.ranges import with_exact_ranges
from attnlab.config.schema import RunConfig
from attnlab.config.setting import declared_settings
from attnlab.errors import UserError, suggest
from attnlab.messages import shell_word

GROUPS = ("model", "data", "optimizer", "ablation", "study", "sweep")
NEVER_SWEPT = ("data.word_pattern", "tag", "output_dir", "data.root")  # so a comma belongs to the value
PATHS = ("data.path", "data.target_path", "data.tokenizer_file", "init_from", "distill.teacher")
QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
ITEM = re.compile(rf"(?:^|,)(\s*(?:{QUOTED})\s*(?=,|$)|(?:\\,|[^,])*)")  # one of several values
LIST = re.compile(rf"null|\[((?:{QUOTED}|.)*?)\](?=\s*(?:,\s*(?:\[|null)|$))")  # one of several lists
FUNCTION = re.compile(r"(choice|sort|shuffle|range)\((.*)\)")  # those of Hydra that sweep


@registry.once_per_parts
def config_keys() -> list[str]:
    """With the options of the plugins that are loaded."""
    return [declared.key for declared in declared_settings(RunConfig)] + ["variant"]


def prepare(argument: str) -> str:
    """Check a typed argument's key, and quote a value that Hydra's grammar cannot hold, such as 数据/a(1).csv."""
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"{argument} is not a setting. Write key=value without spaces, as in model.pe=sin,rope.")
    if key == "plugins":
        return _plugin_list(value)
    keys = config_keys()
    if key not in (*keys, *GROUPS) and not key.startswith(("hydra.", "hydra/", "corpus.", "+", "~")):
        section = key.partition(".")[0]
        near = [known for known in keys if known.startswith(f"{section}.")]
        near = near or [known for known in keys if known.endswith(f".{key}")]
        raise UserError(f"{key} is not a config key. {suggest(key, near or [*GROUPS, *keys])}")
    if key in name_keys():
        return f"{key}={_names(key, value)}"
    if value.startswith(("'", '"', "${")):
        return argument
    if _parses(argument):
        return f"{key}{equals}{with_exact_ranges(value)}"
    if value.startswith("[") and value.endswith("]"):
        return f"{key}=[{_items(value[1:-1], Name.LIST)}]"
    return f"{key}={_items(value, Name.ONE)}"


def parse(arguments: list[str]) -> list[Override]:
    return [_parse(argument) for argument in arguments]


@lru_cache(maxsize=20_000)  # the cells of a sweep share their arguments
def _parse(argument: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException as error:
        raise UserError(f"Cannot read the argument {argument}: check its quotes.") from error


def check_single(arguments: list[str]) -> None:
    for override in parse([argument for argument in arguments if "," in argument or "(" in argument]):
        if override.is_sweep_override():
            key, _, values = str(override.input_line).partition("=")
            if any(each.key == key and isinstance(each.default, tuple) for each in declared_settings(RunConfig)):
                raise UserError(f"{key} takes a list, which needs brackets. Write '{key}=[{values}]'.")
            raise UserError(f"{override.input_line} has several values. To sweep them, add -m on the command line.")


def to_hydra(arguments: list[str]) -> list[str]:
    """Hydra keeps the arguments in its own config, where a `${` in a name must be escaped."""
    names = name_keys()
    return [escaped(argument) if argument.partition("=")[0] in names else argument for argument in arguments]


def from_hydra(arguments: Sequence[str]) -> list[str]:
    """The reverse of `to_hydra`."""
    names = name_keys()
    return [unescaped(argument) if argument.partition("=")[0] in names else argument for argument in arguments]


def written(value: Any) -> str:
    """A value in a form that `parse` reads back."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(written, value))}]"
    return _quoted(value) if isinstance(value, str) else show(value)


def command_line(program: str, arguments: list[str]) -> str:
    return f"{program} {' '.join(map(shell_word, arguments))}".rstrip()


def _names(key: str, value: str) -> str:
    """The value of a key that takes free text, with quotation marks wherever Hydra would read something else."""
    kind = name_keys()[key]
    is_quoted = value.startswith(("'", '"')) and _parses(f"{key}={value}")
    if value == "null":
        return value
    if key in NEVER_SWEPT:
        return value if is_quoted else _quoted(value)
    if key in PATHS and not is_quoted:
        return ",".join(path if path == "null" else _quoted(path) for path in _paths(value))
    function = FUNCTION.fullmatch(value)
    if function and function[1] == "choice":
        return _names(key, function[2])  # inside its functions, Hydra drops the quotation marks
    if function and _parses(f"{key}={value}"):
        numbers = re.findall(r"[(,]\s*(['\"]?[-+.]*\d[^,)]*)", value)
        if not all(is_column_number(number.strip()) for number in numbers):
            raise UserError(f"{function[1]}() would change the names in {key}={value}. List them with commas instead.")
        return with_exact_ranges(value)
    if kind is Name.LIST and LIST.match(value):
        lists = LIST.finditer(value)
        return ",".join("null" if found[1] is None else f"[{_items(found[1], kind)}]" for found in lists)
    return _items(value, kind)


def _items(text: str, kind: Name) -> str:
    """Names with commas between them."""
    if not text.strip() and kind is Name.LIST:
        return ""
    items = []
    for item in map(str.strip, ITEM.findall(text)):
        is_null = item == "null" and kind is not Name.LIST
        is_number = is_column_number(item) and kind is Name.COLUMN
        is_joined = re.fullmatch(r"[A-Za-z]\w*(\+[\w/]+)+", item, re.ASCII)  # such as conv+attention+ffn
        stays = is_null or is_number or is_joined or re.fullmatch(QUOTED, item)
        items.append(item if stays else _quoted(item.replace("\\,", ",")))
    return ",".join(items)


def _paths(value: str) -> list[str]:
    """A comma separates the values of a sweep, unless it is inside the name of a file or folder that exists."""
    parts = value.split(",")
    paths = []
    while parts:
        longest = range(min(len(parts), 20), 1, -1)
        count = next((n for n in longest if os.path.exists(os.path.expanduser(",".join(parts[:n])))), 1)
        paths.append(",".join(parts[:count]))
        del parts[:count]
    return paths


def _plugin_list(value: str) -> str:
    """One file, or several with commas between them, with or without brackets. Plugins are never swept."""
    inside = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    if Path(value).expanduser().is_file():
        names = [value]
    elif re.search(r"(^|,)\s*['\"]", inside):  # quoted already
        return f"plugins=[{inside}]"
    else:
        names = [name.strip() for name in inside.split(",") if name.strip() and value != "null"]
    return f"plugins={written(names)}"


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"(?!\.\d)[A-Za-z_./][\w./-]*", text, re.ASCII)
    if is_plain and text.lower() not in ("null", "true", "false", "nan", "inf"):
        return text
    return "'" + re.sub(r"(\\*)('|$)", lambda found: 2 * found[1] + ("\\'" if found[2] else ""), text) + "'"


def _parses(argument: str) -> bool:
    try:
        parse([argument])
    except UserError:
        return False
    return True
