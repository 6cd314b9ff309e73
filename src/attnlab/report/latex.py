"""Jinja2 for LaTeX: << value >> is escaped so that it is shown as it is."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined

from attnlab.analysis.tables.markup import escape_latex, plain
from attnlab.analysis.tables.numbers import show_number, show_share
from attnlab.analysis.tables.wording import Words
from attnlab.languages import read_text
from attnlab.report.wording import TEMPLATES, words_in

LONG_WORD = r"[!-~]{24,}"


class Latex(str):
    """Markup, which is not to be escaped again."""


def text(value: Any) -> Latex:
    """A long word, such as a path or a signature, may break so that it stays on the page."""
    if isinstance(value, Latex):
        return value
    line = plain(str(value)).replace("\ufffd", r"\ufffd")  # a model's broken bytes, which the fonts cannot show
    escaped = ""
    for part in re.split(f"({LONG_WORD})", line):
        is_long = re.fullmatch(LONG_WORD, part)
        pieces = re.findall(r".{0,15}[/|,=_]|.{1,16}", part) if is_long else [part]
        escaped += r"\allowbreak{}".join(map(escape_latex, pieces))
    # The fonts would join two commas or apostrophes into one quotation mark.
    return Latex(re.sub(r"([,'])(?=\1)", r"\1{}", escaped).replace('"', r"\textquotedbl{}"))


def number(value: str) -> Latex:
    return Latex(re.sub(r"(?<![^\s(（])-(?=\d)", "$-$", text(value)))


def link(address: str) -> Latex:
    if not address.startswith(("https://", "http://")):
        return text(address)
    target = re.sub(r"[%#&]", r"\\\g<0>", quote(address, safe=":/?=&#%+@,", errors="replace"))
    return Latex(rf"\href{{{target}}}{{{text(address)}}}")


@cache
def environment(language: str, escape: Callable[[str], str] = text) -> Environment:
    """Both languages share a template, so that each equation is written once. `escape` serves other markup."""
    templates = Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        loader=FunctionLoader(lambda name: read_text(TEMPLATES / name, language)),
        finalize=lambda value: value if isinstance(value, Latex) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    words = words_in(language)
    templates.filters |= {
        "verbatim": Latex,
        "number": number,
        "link": link,
        "listed": lambda values: words["enumeration"].join(map(str, values)),
        "thousands": "{:,.0f}".format,
        "figure": lambda value, name, sign="": number(show_number(value, name, sign)),
        "share": show_share,
        "names": lambda rows: _enumeration([row.name for row in rows], words),
    }
    return templates


def _enumeration(names: list[str], words: Words) -> str:
    """Such as "a, b and c". Semicolons separate names that have commas."""
    if len(names) < 2:
        return "".join(names)
    has_commas = any("," in name for name in names)
    separator = words["separator"] if has_commas else words["enumeration"]
    return separator.join(names[:-1]) + words["and"] + names[-1]
