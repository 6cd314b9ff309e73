"""What a spreadsheet program writes into a table for its own use. It is not the user's text."""

import re
from collections.abc import Iterator
from typing import Any

from attnlab.data.readers.files import File
from attnlab.errors import counted

NumberedCells = Iterator[tuple[int, list[Any]]]

# Excel's first line names the delimiter. PowerShell's names the type of the rows.
DECLARATION = re.compile(r'"?sep=(?P<delimiter>[^"\n])"?[,;\t ]*|"?#TYPE [A-Z]\w*[.:]\S+', re.IGNORECASE)
TEXT_FORMULA = re.compile(r'="((?:[^"]|"")*)"')  # keeps 007 from becoming 7
# An apostrophe marks as text what would be taken for a formula or a number. If it is closed, it is a quotation mark.
MARKED_TEXT = re.compile(r"'([=+@-](?:[^']|(?<=\w)'(?=\w))*|0\d{2,}|\d{4,}|\d+(?:[-/.:eE]\d+)+)")
ESCAPES = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_|_x(D[89AB][0-9A-F]{2})__x(D[C-F][0-9A-F]{2})_", re.IGNORECASE)
ERROR_VALUE = re.compile(
    r"#(N/A|N/D|N/B|NV|GETTING_DATA|(NAME|NOM|NOME|NAAM|¿NOMBRE|ИМЯ)\?"
    r"|¡?(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR)!"
    r"|¡?(WERT|BEZUG|ZAHL|VALEUR|VALOR|VALORE|ЗНАЧ|ССЫЛКА)!)|Err:5\d\d"
)
END_OF_FILE = "\x1a"  # a last line that DOS programs add


def without_markers(rows: NumberedCells, file: File, notes: list[str]) -> NumberedCells:
    """Each cell as the user sees it. One that shows an error, such as #N/A, is empty."""
    errors, first_error = 0, ""
    for number, cells in rows:
        for column, cell in enumerate(cells):
            if not isinstance(cell, str):
                continue
            if ERROR_VALUE.fullmatch(cell.strip()):
                errors += 1
                first_error = first_error or f"{cell.strip()} in row {number:,}"
                cells[column] = ""
            elif cell.startswith(("=", "'", END_OF_FILE)) or "_x" in cell:
                cells[column] = _unmarked(cell)
        yield number, cells
    if errors:
        notes.append(f"{file.name}: read {counted(errors, 'error value')} as empty. The first is {first_error}.")


def _unmarked(cell: str) -> str:
    if cell == END_OF_FILE:
        return ""
    cell = ESCAPES.sub(_character, cell)
    formula = TEXT_FORMULA.fullmatch(cell)
    if formula:
        return formula[1].replace('""', '"')
    return cell[1:] if MARKED_TEXT.fullmatch(cell) else cell


def _character(escape: re.Match[str]) -> str:
    """_x000D_ is a carriage return. An emoji takes two escapes, the halves of its UTF-16 form."""
    return bytes.fromhex("".join(filter(None, escape.groups()))).decode("utf-16-be")
