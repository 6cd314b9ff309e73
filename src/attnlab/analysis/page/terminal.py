"""The score tables and findings in the terminal, for people and for scripts."""

from itertools import islice
from pathlib import Path
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.discover import of_one_sweep
from attnlab.analysis.page.section import PageSection, make_section
from attnlab.analysis.tables.markup import plain
from attnlab.analysis.tables.tables import Column, csv_rows
from attnlab.errors import counted
from attnlab.messages import ANSWER

MOST_SECTIONS, MOST_ROWS = 12, 30
COLOURS = {"better": "green", "worse": "red", "equivalent": "blue", "sees the future": "bold reverse red"}


def print_answer(sweep: Path) -> None:
    """For the end of a sweep, given its record's folder."""
    comparisons = of_one_sweep(sweep)
    ANSWER["comparisons"] = as_json(comparisons)
    print_sections([make_section(comparison, with_plots=False) for comparison in comparisons])


def as_json(comparisons: list[ComparedRows]) -> list[dict[str, Any]]:
    """The rows are the lines of table.csv, each with all of its columns."""
    answers = []
    for comparison in comparisons:
        rows = csv_rows(comparison)
        empty = dict.fromkeys(column for row in rows for column in row)
        answers.append({"name": comparison.name, "metric": comparison.metric, "rows": [empty | row for row in rows]})
    return answers


def print_sections(sections: list[PageSection]) -> None:
    """The newest comparisons, with the very newest last, where the eye is. Leaderboards only if there is no other."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    shown = [section for section in sections if section.comparison.kind != "leaderboard"] or sections
    shown = sorted(shown, key=lambda section: max(run.started for run in section.comparison.every_run))
    for section in shown[-MOST_SECTIONS:]:
        console.print(f"\n{plain(section.title)}  [{section.name}]", style="bold")
        _print_table(console, section, section.tables[0].columns)
        for table in section.tables:
            if table.name in ("ladder", "lengths"):
                console.print(f"\n{plain(table.caption)}")
                _print_table(console, section, table.columns)
        for note in section.notes:
            console.print(plain(note), style="yellow" if note.startswith("Warning") else "dim")
        console.print()
        for line in [*section.findings[: MOST_ROWS + 1], *filter(None, [section.advice])]:
            console.print(plain(line))
        for command in section.advised_commands[:MOST_ROWS]:
            console.print(f"  {plain(command)}")
        if section.ladder_command:
            console.print(f"{section.ladder_advice}\n  {plain(section.ladder_command)}")
    if len(shown) > MOST_SECTIONS:
        console.print(f"\nThe results page also has {counted(len(shown) - MOST_SECTIONS, 'older comparison')}.")


def _print_table(console: Console, section: PageSection, columns: list[Column]) -> None:
    """Never wrapped or cut, which would spoil its numbers. A narrow terminal does without the validation score."""
    width = sum(2 + max(map(cell_len, [column.header, *column.cells])) for column in columns)
    if console.is_terminal and width > console.width and section.comparison.kind != "leaderboard":
        columns = [column for column in columns if not column.header.startswith("validation ")]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(Text(plain(column.header)), justify="right" if column.numeric else "left")
    for row in islice(zip(*(column.cells for column in columns), strict=True), MOST_ROWS):
        table.add_row(*(Text(plain(cell), COLOURS.get(cell, "")) for cell in row))
    Console(width=10 * width).print(table)
    rest = len(section.comparison.rows) - MOST_ROWS
    if rest > 0:
        console.print(f"The results page has {counted(rest, 'more row')}.")
