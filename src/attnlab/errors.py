"""The one exception that is shown without a traceback, and the phrases that messages share."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about a misspelt word: the likeliest meaning, then all valid ones."""
    options = list(valid)
    close = difflib.get_close_matches(word, options, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    return f"{guess}Valid: {', '.join(options)}."


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
