"""Rows of cells -> records: is the first row a header, a title or an example?"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from attnlab.config.data import DataConfig
from attnlab.data.readers.columns import SAMPLE_ROWS, known_names, plain, quote
from attnlab.data.readers.files import File
from attnlab.errors import UserError, counted

Records = Iterator[tuple[int, dict[str, Any]]]
LIKE_A_NAME = re.compile(r"(?![\d.,+-]+$)(\S{1,30} ){0,2}\S{0,30}(?<![.!?。！？])")


def name_cells(
    rows: Iterator[tuple[int, list[Any]]], file: File, data: DataConfig, labelled: bool, notes: list[str]
) -> Records:
    """Without a header, columns are named by their numbers."""
    rows = _without_blanks(rows, file, notes)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    cells = [["" if cell is None else plain(str(cell)) for cell in row] for _, row in sample]
    asked = {plain(name) for name in (data.source, data.target) if isinstance(name, str)}
    title = 0 if data.header is False else _title_rows(cells, asked)
    if title:
        raise UserError(
            f"{file} seems to have a title above its table: row {sample[0][0]} begins {quote(sample[0][1][0])}. "
            f"Add data.skip_rows={sample[title][0] - 1} to start at row {sample[title][0]}, "
            "or data.header=false if every row is an example."
        )
    has_header = _has_header(cells, asked, labelled) if data.header is None else data.header
    if has_header is None:
        raise UserError(
            f"Does the first row of {file} ({', '.join(map(quote, sample[0][1][:6]))}) name the columns? "
            "Add data.header=true if so, or data.header=false if it is an example."
        )
    header = sample.pop(0)[1] if has_header else None
    width = len(header) if header else Counter(map(len, cells)).most_common(1)[0][0]
    names = [str(cell or "").strip() for cell in header or [""] * width]
    names = [name if name and names.count(name) == 1 else f"{name}#{at}".lstrip("#") for at, name in enumerate(names)]
    repeats = 0
    for number, row in chain(sample, rows):
        if len(row) > width and _filled(row[width:]):
            raise UserError(
                f"{file}, row {number} has {counted(len(row), 'cell')}, and the table has {counted(width, 'column')}. "
                "Name every column, and put quotes around text that contains the delimiter. If the delimiter was "
                "detected wrongly, set data.delimiter."
            )
        if row == header and len(row) > 1:
            repeats += 1
        else:
            yield number, dict(zip(names, chain(row, [None] * (width - len(row))), strict=False))
    if repeats:
        notes.append(f"{file.name}: skipped {counted(repeats, 'row')} repeating the header.")


def _filled(cells: list[Any]) -> bool:
    return any(cell is not None and str(cell).strip() for cell in cells)


def _without_blanks(
    rows: Iterator[tuple[int, list[Any]]], file: File, notes: list[str]
) -> Iterator[tuple[int, list[Any]]]:
    blank = 0
    for number, row in rows:
        if _filled(row):
            yield number, row
        else:
            blank += 1
    if blank:
        notes.append(f"{file.name}: skipped {counted(blank, 'blank row')}.")


def _title_rows(rows: list[list[str]], asked: set[str]) -> int:
    """How many rows stand above the table: those before a row of known names, or with one cell where most have more."""
    known = known_names() | asked
    if sum(cell in known for cell in rows[0]) >= min(2, len(rows[0])):
        return 0
    for number, row in enumerate(rows[:10]):
        if len(set(row) & known) >= 2 and not any(row[0] == other[0] for other in rows[:number]):
            return number
    counts = [sum(map(bool, row)) for row in rows]
    usual = Counter(counts).most_common(1)[0][0]
    titles = next(number for number, count in enumerate(counts) if count > 1 or usual == 1 or not rows[number][0])
    return titles if not known & set(rows[0]) else 0


def _has_header(rows: list[list[str]], asked: set[str], labelled: bool) -> bool | None:
    """None where it cannot be told."""
    first, others = rows[0], [row for row in rows[1:] if row != rows[0]]
    if asked & set(first) or set(first) <= known_names():
        return True
    if first == [str(number) for number in range(len(first))]:  # as pandas names unnamed columns
        return None
    known = bool(known_names() & set(first))
    like_names = all(LIKE_A_NAME.fullmatch(cell) for cell in first)
    if any(cell and cell == below for row in others for cell, below in zip(first, row, strict=False)):
        return None if known and like_names else False  # labels recur in their column, and names seldom do
    if known and like_names:
        return True
    rare_label = labelled and len(first) > 1 and len(others) >= 20
    return None if known or like_names or rare_label else False
