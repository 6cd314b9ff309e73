"""The passage or the conversation that a record belongs to. The splits keep such records together."""

from functools import lru_cache
from typing import Any

from attnlab.data.readers.columns import plain

IDS = ("conversation_id", "conv_id", "dialogue_id", "dialog_id", "thread_id", "passage_id", "paragraph_id")
PASSAGES = ("context", "passage", "paragraph", "story", "article", "document", "premise")
# The columns that name a group, the surest first, and their least length. A shorter value is only a category.
SHORTEST = dict.fromkeys(IDS, 1) | dict.fromkeys(PASSAGES, 20) | dict.fromkeys(("input", "text"), 200)


class Member(str):
    """An input that knows what it belongs to, even if that is in a column that is not read."""

    group: str


def group_of(record: dict[str, Any]) -> str:
    """Empty if the record stands alone."""
    for value in record.values():
        if isinstance(value, Member):
            return value.group
    for name, shortest in _naming_columns(tuple(record)):
        if isinstance(record[name], str | int) and len(str(record[name])) >= shortest:
            return str(record[name])
    return ""


@lru_cache(maxsize=256)  # the records of a table have the same columns
def _naming_columns(names: tuple[str, ...]) -> list[tuple[str, int]]:
    return [(name, shortest) for known, shortest in SHORTEST.items() for name in names if plain(name) == known]


def as_member(text: str, record: dict[str, Any]) -> str:
    """`text` is the input that was read from the record."""
    group = group_of(record)
    if not group:
        return text
    member = Member(text)
    member.group = group
    return member
