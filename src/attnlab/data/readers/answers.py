"""A target that is a list: several answers, of which each is right."""

import ast
import re
import warnings
from typing import Any

from attnlab.config.data import Columns
from attnlab.data.readers.columns import cell_text, plain, usual_names

OTHER_ANSWERS = "other_answers"  # the column beside the target, in the cache and in a packed corpus
LITERAL = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
LIST = rf"\[\s*((?:(?:{LITERAL})[,\s]*)*)\]"
# As pandas writes a list into a CSV cell, or SQuAD's {"text": [...], "answer_start": [...]}.
WRITTEN_LIST = re.compile(rf"""{LIST}|\{{.*?['"]text['"]: (?:array\()?{LIST}.*\}}""", re.DOTALL)


class References(list[Any]):
    """A list whose format says that its items are alternatives, whatever the column is called."""


class Unanswerable(str):
    """The empty target of a question whose list of answers is empty, as in SQuAD 2.0."""


def may_list_answers(name: str, columns: Columns) -> bool:
    """Elsewhere a list may as well be the sentences or the words of one target, so it is refused."""
    names = plain(name), *usual_names(columns)[-1]
    return columns.has_target_text and (any("answer" in known for known in names) or plain(name) == "references")


def has_written_lists(values: list[Any]) -> bool:
    filled = [value for value in values if value not in (None, "")]
    lists = [value for value in filled if isinstance(value, str) and WRITTEN_LIST.fullmatch(value.strip())]
    return bool(lists) and 2 * len(lists) >= len(filled)


def written_list(value: Any) -> Any:
    """The list that a cell spells out, or else the cell."""
    found = WRITTEN_LIST.fullmatch(value.strip()) if isinstance(value, str) else None
    if not found:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stays as it is written
            texts = [ast.literal_eval(literal) for literal in re.findall(LITERAL, found[1] or found[2] or "")]
        return [text.encode("utf-16", "surrogatepass").decode("utf-16") for text in texts]  # JSON's \ud83d\ude00
    except (SyntaxError, ValueError):
        return value


def answers_in(items: list[Any]) -> list[str]:
    """Each once, in order. Raises TypeError for an item that is not one text."""
    texts = (cell_text(item.get("text", item) if isinstance(item, dict) else item).strip() for item in items)
    return list(dict.fromkeys(filter(None, texts)))
