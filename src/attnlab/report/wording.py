"""The words of a report: those of the aggregator, and its own."""

from functools import cache
from pathlib import Path

from attnlab.analysis.tables.wording import WORDS_FILE, Words
from attnlab.languages import read_toml

TEMPLATES = Path(__file__).with_name("templates")


@cache
def words_in(language: str) -> Words:
    return read_toml(WORDS_FILE, language) | read_toml(TEMPLATES / "words.txt", language)


def from_study(text: str, words: Words) -> str:
    """The translation of a built-in study's question or note. What a user wrote stays as it is."""
    for key, english in words_in("en").items():
        if key.startswith("study.") and english == text:
            return words[key]
    return text
