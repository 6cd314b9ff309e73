"""An Excel workbook -> rows of cells, as the user sees them."""

import re
import warnings
import zipfile
from datetime import datetime, time
from itertools import islice
from typing import Any

from attnlab.config.data import DataConfig
from attnlab.data.readers.columns import MissingResult, listing
from attnlab.data.readers.files import File, open_bytes
from attnlab.data.readers.spreadsheet import TEXT_FORMULA, NumberedCells
from attnlab.errors import UserError

DIGITS_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")  # as in 000, 0.00 and 0%
TABLE_TOTAL = re.compile(r"=SUBTOTAL\(1\d\d,\w*\[[^@#\]]+\]\)")  # what Excel puts in a table's total row
# Libraries that write formulas ask for a calculation, and store 0 or nothing in place of each result.
ASKS_TO_CALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
MERGED_CELLS = re.compile(rb"<(\w+:)?mergeCell ")


def read_workbook(file: File, data: DataConfig, notes: list[str]) -> NumberedCells:
    with open_bytes(file) as stream:
        try:
            yield from islice(_rows(stream, file, data, notes), data.skip_rows, None)
        except (KeyError, ValueError, OSError, SyntaxError) as error:
            raise UserError(f"{file} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from error


def _rows(stream: Any, file: File, data: DataConfig, notes: list[str]) -> NumberedCells:
    """The sheet is read twice, side by side: as it was typed, and with each formula's stored result."""
    workbook = _load(stream, read_only=True)
    name = _chosen_sheet(workbook, file, data)
    if name is None:
        return
    results = _load(stream, read_only=True, data_only=True)[name]
    results.reset_dimensions()
    is_calculated = not _mentions(stream, "workbook.xml", ASKS_TO_CALCULATE)
    continued = _merged_with_the_row_above(stream, name)
    above: dict[int, Any] = {}
    for number, (stored, typed) in enumerate(zip(results.rows, workbook[name].rows, strict=True), 1):
        if any(cell.data_type == "f" and TABLE_TOTAL.fullmatch(str(cell.value)) for cell in typed):
            notes.append(f"{file.name}: skipped row {number:,}, which holds the table's totals.")
            continue
        values = dict(enumerate(_value(*cells, file, is_calculated) for cells in zip(stored, typed, strict=True)))
        values |= {column: above.get(column) for column in continued.get(number, ())}
        yield number, [values.get(column) for column in range(max(values, default=-1) + 1)]
        above = values


def _load(stream: Any, **options: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which hold no text
        return openpyxl.load_workbook(stream, **options)


def _merged_with_the_row_above(stream: Any, name: str) -> dict[int, list[int]]:
    """The columns, from 0, by row. A label that spans several rows is stored only in the first."""
    continued: dict[int, list[int]] = {}
    if _mentions(stream, "worksheets/", MERGED_CELLS):  # only a workbook that is loaded whole knows them
        for cells in _load(stream)[name].merged_cells.ranges:
            for row in range(cells.min_row + 1, cells.max_row + 1):
                continued.setdefault(row, []).append(cells.min_col - 1)
    return continued


def _chosen_sheet(workbook: Any, file: File, data: DataConfig) -> str | None:
    """A hidden sheet is read only if it is named. None if the workbook is empty."""
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would hide rows
    filled = [sheet.title for sheet in workbook.worksheets if any(any(row) for row in sheet.values)]
    if data.sheet in filled:
        return data.sheet
    visible = [name for name in filled if workbook[name].sheet_state == "visible"]
    if data.sheet or len(visible) > 1 or (filled and not visible):
        raise UserError(f"Choose a sheet of {file} with data.sheet=NAME. It has {listing(filled)}.")
    return visible[0] if visible else None


def _mentions(stream: Any, part: str, pattern: re.Pattern[bytes]) -> bool:
    """Whether one of the workbook's XML files with `part` in its name matches."""
    archive = zipfile.ZipFile(stream)
    return any(pattern.search(archive.read(name)) for name in archive.namelist() if part in name)


def _value(stored: Any, typed: Any, file: File, is_calculated: bool) -> Any:
    if typed.data_type == "f":
        is_empty_text = stored.data_type == "str"
        if (stored.value is None and not is_empty_text) or (stored.value == 0 and not is_calculated):
            formula = str(getattr(typed.value, "text", typed.value))  # an array formula is an object
            if TEXT_FORMULA.fullmatch(formula):
                return formula
            return MissingResult(f"{file}, cell {typed.coordinate}", formula)
    if isinstance(stored.value, datetime) and stored.value.time() == time.min:
        return stored.value.date().isoformat()
    if isinstance(stored.value, int | float) and not isinstance(stored.value, bool):
        return _as_shown(stored.value, stored.number_format)
    return stored.value


def _as_shown(number: float, number_format: str) -> str:
    """A format keeps the zeros of 007 and 1.10. Excel shows 15 digits, which hides that 0.1 + 0.2 is not 0.3."""
    digits = DIGITS_FORMAT.fullmatch(number_format)
    if digits is None:
        return str(number) if isinstance(number, int) else f"{number:.15g}"
    whole, decimals, percent = digits.groups("")
    if percent:
        number *= 100
    width = len(whole) + 1 + len(decimals) if decimals else len(whole)
    return f"{number:0{width}.{len(decimals)}f}{percent}"
