"""CSV and tab-separated text -> rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from attnlab.config.data import DELIMITERS, DataConfig
from attnlab.data.readers.files import MAX_ROW_CHARACTERS, File, read_lines, suffix
from attnlab.data.readers.spreadsheet import DECLARATION
from attnlab.errors import UserError

HIDDEN_CR = "\ud800"  # `csv` would end the row at a carriage return. No decoded text holds this character.
QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')


def read_delimited(file: File, data: DataConfig, notes: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row below `data.skip_rows`, with the number of the line where it starts."""
    declaration = DECLARATION.fullmatch(next(read_lines(file, data.encoding), "").removesuffix("\n"))
    declared = None
    if declaration:
        declared = declaration["delimiter"]
        data = replace(data, skip_rows=max(1, data.skip_rows))
    delimiter = DELIMITERS[data.delimiter] if data.delimiter else declared or _delimiter(file, data)
    quoted = data.quoted
    if quoted is None:
        quoted = delimiter != "\t" or _tabs_are_quoted(file, data)
        if quoted and delimiter == "\t":
            notes.append(f"{file.name}: quotes around cells were removed; data.quoted=false keeps them.")
    reader = _reader(_lines(file, data), delimiter, quoted)
    line = data.skip_rows + 1
    try:
        for cells in reader:
            yield line, [cell.replace(HIDDEN_CR, "\r") for cell in cells]
            line = data.skip_rows + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{file}, line {line}: a quoted cell is not closed properly ({error}). "
            "Correct it, or add data.quoted=false if quotes are part of the text."
        ) from error


def _lines(file: File, data: DataConfig) -> Iterator[str]:
    return (line.replace("\r", HIDDEN_CR) for line in islice(read_lines(file, data.encoding), data.skip_rows, None))


def _reader(lines: Iterable[str], delimiter: str, quoted: bool, strict: bool = True) -> Any:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]


def _widths(rows: Iterable[list[str]]) -> Counter[int]:
    return Counter(len(cells) for cells in rows if "".join(cells).strip())


def _delimiter(file: File, data: DataConfig) -> str:
    """The one that cuts most of the first rows into equally many cells. (csv.Sniffer is misled by prose.)"""
    sample = list(islice(_lines(file, data), 200))
    shares = {}
    for delimiter in DELIMITERS.values():
        with suppress(csv.Error):
            widths = _widths(_reader(sample, delimiter, quoted=True, strict=False))
            shares[delimiter] = max((count / widths.total() for width, count in widths.items() if width > 1), default=0)
    usual = "," if suffix(file) == ".csv" else "\t"
    if usual == "\t" and sum("\t" in line for line in sample) * 2 > sum(bool(line.strip()) for line in sample):
        return usual
    best = max(shares, key=shares.__getitem__, default=usual)
    return best if shares.get(best, 0) >= 0.5 else usual


def _tabs_are_quoted(file: File, data: DataConfig) -> bool:
    """Spreadsheets quote tab-separated cells as in CSV; in corpora a quote is text, and may be unpaired."""
    plain = _widths(line.split("\t") for line in _lines(file, data))
    if len(plain) > 1:  # perhaps because of line breaks inside quoted cells
        try:
            parsed = _widths(_reader(_lines(file, data), "\t", quoted=True))
        except csv.Error:
            return False
        if parsed.total() - max(parsed.values(), default=0) < plain.total() - max(plain.values()):
            return True
    needed = False
    for number, line in enumerate(_lines(file, data)):
        if '"' not in line:
            continue
        for cell in line.rstrip("\n").split("\t"):
            if '"' not in cell:
                continue
            if not QUOTED_CELL.fullmatch(cell):
                return False
            needed |= number == 0 or '""' in cell or "," in cell
    return needed
