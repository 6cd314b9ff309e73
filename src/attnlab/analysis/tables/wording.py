"""Sentences for tables, plots and findings. Their words are in words.txt, in each language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from string import Formatter
from typing import Any

from attnlab.languages import read_toml

Words = Mapping[str, str]

WORDS_FILE = Path(__file__).with_name("words.txt")
ENGLISH: dict[str, str] = read_toml(WORDS_FILE, "en")


class _WithPlurals(Formatter):
    """`{n} {n:row|rows}` gives "1 row" and "2 rows"."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        singular, bar, plural = format_spec.partition("|")
        if not bar:
            return super().format_field(value, format_spec)
        return singular if str(value) == "1" else plural


@dataclass(frozen=True)
class Message:
    """A sentence that is not yet in any language: its key in ENGLISH, and the values for its gaps."""

    key: str
    values: dict[str, Any] = field(default_factory=dict)

    def say(self, words: Words = ENGLISH) -> str:
        values = {name: _fill(value, words) for name, value in self.values.items()}
        if "metric" in values:
            values["metric"] = _metric_name(values["metric"], words)
        return _WithPlurals().format(words[self.key], **values).strip()


def joined(said: list[Message]) -> Message:
    return reduce(lambda first, second: Message("finding.and", {"first": first, "second": second}), said)


def _metric_name(metric: str, words: Words) -> str:
    name, _, length = metric.partition("_at_")
    if length.isdigit():
        counts_tokens = name in ("loss", "perplexity")  # a diagnostic task counts pairs, letters or digits
        return Message("metric at" if counts_tokens else "metric at length", {"metric": name, "length": length}).say(
            words
        )
    return words.get(f"metric.{metric}", metric)


def _fill(value: Any, words: Words) -> Any:
    if isinstance(value, list):
        return "; ".join(str(_fill(item, words)) for item in value)
    return value.say(words) if isinstance(value, Message) else value


def figure_name(figure: str, words: Words = ENGLISH) -> str:
    """`test_bleu` -> "test BLEU" """
    for split in ("validation", "test", "best_validation", "final_validation"):
        if figure.startswith(f"{split}_"):
            return Message(split, {"metric": figure.removeprefix(f"{split}_")}).say(words)
    return words.get(figure, figure)
