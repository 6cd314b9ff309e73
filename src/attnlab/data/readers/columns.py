"""Which columns hold the source and the target, and what text a cell stands for."""

import math
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from attnlab.config.data import Columns, DataConfig
from attnlab.config.schema import every_task_columns
from attnlab.errors import UserError

SAMPLE_ROWS = 1000  # looked at to recognise a header and the columns

JOINT = "\n\n"  # between the columns of data.source=a+b, and between the turns of a conversation
RESPONSES = ("output", "response", "completion", "answer", "chosen", "target")

_TEXT = "text sentence content review message document body comment tweet 文本 内容 评论 句子"
ROW_NUMBERS = {"id", "idx", "index", "unnamed: 0", "__index_level_0__", "序号", "编号"}
_LANGUAGES = "en de fr es zh ja ko ru ar pt nl english german french spanish chinese deutsch 中文 英文"


@dataclass(frozen=True)
class MissingResult:
    """A formula that no spreadsheet program has calculated. It is an error only in a column that is read."""

    place: str
    formula: str

    def __str__(self) -> str:
        return self.formula

    def error(self) -> UserError:
        return UserError(
            f"{self.place} holds the formula {quote(self.formula)}, and the file does not store its result. Open the "
            "file in a spreadsheet program and save it. If this is text that begins with =, write the table as CSV."
        )


def usual_names(columns: Columns) -> list[set[str]]:
    """For the source and the target. A column that may be called `text` may also have any of its synonyms."""
    named = [set(names.casefold().split()) for names in columns.usual_names]
    return [names | set(_TEXT.split()) if "text" in names else names for names in named]


def known_names() -> set[str]:
    """The words by which a header is recognised."""
    of_tasks = (names for columns in every_task_columns() for names in usual_names(columns))
    return ROW_NUMBERS.union(_LANGUAGES.split(), ("instruction", "context", "inputs", "targets", "answers"), *of_tasks)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name or a label without differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def quote(value: Any) -> str:
    """A user's text for a message: short, and with control characters spelt out."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listing(names: Sequence[Any]) -> str:
    return ", ".join(map(quote, names[:25])) + (", ..." if len(names) > 25 else "")


def cell_text(value: Any) -> str:
    """Raises TypeError for what is not one value. A number reads alike whether it is stored as 1 or as 1.0."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, MissingResult):
        raise value.error()
    if isinstance(value, list | dict | bytes):
        raise TypeError(type(value).__name__)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def find_column(names: Sequence[str], wanted: int | str) -> str | None:
    if isinstance(wanted, int):
        return names[wanted] if 0 <= wanted < len(names) else None
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(wanted) in (plain(name), f"{plain(name)}.text")]
    if alike or "+" not in wanted:
        return alike[0] if len(alike) == 1 else None
    parts = [find_column(names, part) for part in wanted.split("+")]
    return None if None in parts else "+".join(map(str, parts))


def choose_columns(sample: list[dict[str, Any]], data: DataConfig, columns: Columns, where: str) -> list[str]:
    """The source's column and, if the task has one, the target's: as asked, by a usual name, or the only ones left."""
    names = list(dict.fromkeys(name for record in sample for name in record))
    keys = ("source", "target")[: columns.width]
    chosen: dict[str, str] = {}
    for key in keys:
        wanted = getattr(data, key)
        if wanted is None:
            continue
        name = find_column(names, wanted)
        if name is None:
            raise UserError(
                f"{where} has no column {quote(wanted)}. Set data.{key} to one of {listing(names)}, "
                "or to a column's number, counted from 0."
            )
        chosen[key] = name
    if len(set(chosen.values())) < len(chosen):
        raise UserError(f"data.source and data.target are both {quote(chosen['source'])}. Change one of them.")
    for key, usual in zip(keys, usual_names(columns), strict=True):
        free = [name for name in names if name not in chosen.values()]
        name = None if key in chosen else _usual_column(free, usual, key, names, columns)
        if name:
            chosen[key] = _with_all_answers(name, sample) if key == "target" and columns.has_target_text else name

    missing = [key for key in keys if key not in chosen]
    values = {name: [str(record.get(name) or "").strip() for record in sample] for name in names}
    taken = {*chosen.values(), *(part for name in chosen.values() for part in name.split("+"))}
    left = [name for name in names if name not in taken and _holds_data(name, values[name])]
    if missing and len(left) != len(missing):
        needs = " and ".join(f"data.{key}" for key in missing)
        if len(left) < len(missing):
            raise UserError(
                f"task={columns.task} needs a column for {needs}, and {where} has only {listing(names)}. Set "
                "data.delimiter if the columns were not separated correctly, or data.target_path if the targets are "
                "in a second file."
            )
        raise UserError(
            f"{where} has the columns {listing(names)}. Choose with {needs}. "
            "Give a column's name, or its number counted from 0."
        )
    if columns.labelled:  # labels repeat, so they go last
        left.sort(key=lambda name: -len(set(values[name])))
    chosen |= zip(missing, left, strict=False)
    return [chosen[key] for key in keys]


def choose_input(sample: list[dict[str, Any]], data: DataConfig, columns: Columns, where: str) -> str:
    """The source's column, in a table that may lack the target's."""
    names = list(dict.fromkeys(name for record in sample for name in record))
    if data.source is None:
        name = _usual_column(names, usual_names(columns)[0], "source", names, columns)
        if name:
            return name
        with suppress(UserError):
            return choose_columns(sample, data, columns, where)[0]
    return choose_columns(sample, data, replace(columns, usual_names=("",), labelled=False), where)[0]


def _usual_column(free: list[str], usual: set[str], key: str, names: list[str], columns: Columns) -> str | None:
    choices = [usual, {f"{name}s" for name in usual}]
    if not columns.is_stream and "instruction" in map(plain, names):
        if key == "source":
            choices.insert(0, {"instruction"})
        elif not columns.labelled:
            choices = [*({name} for name in RESPONSES), *choices]
    elif key == "target" and "rejected" in names:  # preference data
        choices.append({"chosen"})
    for choice in choices:
        matches = [name for name in free if plain(name) in choice]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def _with_all_answers(name: str, sample: list[dict[str, Any]]) -> str:
    """`answers`, where `answer` is only the first of them."""
    lists = ((record.get(f"{name}s"), record.get(name)) for record in sample)
    return f"{name}s" if all(isinstance(answers, list) and answers[:1] == [first] for answers, first in lists) else name


def _holds_data(name: str, values: list[str]) -> bool:
    """Not so for an empty column, or one that numbers the rows."""
    counts_rows = len(values) > 2 and all(value.isdigit() for value in values[1:]) and len(set(values)) == len(values)
    return any(values) and plain(name) not in ROW_NUMBERS and not counts_rows
