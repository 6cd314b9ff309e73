"""Tables as LaTeX, Markdown and CSV. Whatever a user typed stays text in each."""

import csv
import io
import re
from typing import TYPE_CHECKING, Any

from attnlab.config.build import show

if TYPE_CHECKING:
    from attnlab.analysis.tables.tables import Table

LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after \\ or \item they would start an argument
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "…": r"\ldots{}",
    }
)


def plain(text: str) -> str:
    """One line, with control characters spelt out so that they cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def escape_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", plain(text).translate(LATEX))


def escape_markdown(text: str) -> str:
    """An underscore inside a word is no markup, so keys and ablations stay readable."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )", r"\\\g<0>", plain(text))


def latex_tabular(table: "Table") -> str:
    """Needs the booktabs package."""

    def cell(text: str, numeric: bool) -> str:
        return re.sub(r"(?<!\S)-(?=\d)", "$-$", escape_latex(text)) if numeric else escape_latex(text)

    numeric = [column.numeric for column in table.columns]
    header = " & ".join(escape_latex(column.header) for column in table.columns)
    body = [" & ".join(map(cell, row, numeric)) + r" \\" for row in table.rows]
    start = rf"\begin{{tabular}}{{{''.join('r' if is_numeric else 'l' for is_numeric in numeric)}}}"
    return "\n".join([start, r"\toprule", header + r" \\", r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def latex_table(table: "Table", caption: str, notes: list[str]) -> str:
    """A float that shrinks to the line's width where it must. Needs the booktabs and graphicx packages."""
    return "\n".join([
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        latex_tabular(table) + "}",
        *([rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape_latex(' '.join(notes))}}}"] if notes else []),
        r"\end{table}",
    ])  # fmt: skip


def markdown_table(table: "Table") -> str:
    lines = [
        [escape_markdown(column.header) for column in table.columns],
        ["---:" if column.numeric else "---" for column in table.columns],
        *([escape_markdown(cell) for cell in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def csv_file(rows: list[dict[str, Any]]) -> bytes:
    """A byte-order mark, which Excel needs to read UTF-8, is written only where the text is not ASCII."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    file = io.StringIO()
    csv.writer(file).writerows([map(_csv_cell, keys), *(map(_csv_cell, map(row.get, keys)) for row in rows)])
    return file.getvalue().encode("ascii" if file.getvalue().isascii() else "utf-8-sig", "backslashreplace")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run text that starts like a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return show(value) if isinstance(value, tuple | bool) else value
