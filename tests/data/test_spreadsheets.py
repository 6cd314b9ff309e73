"""What a spreadsheet program writes for itself is not read as text."""

import io
import re
import zipfile
from datetime import datetime

import openpyxl
import pytest

from attnlab.errors import UserError

ROWS = [("one, two", "a"), ("three, four", "b")]
NO_RESULT = rb"</f>(<v ?/>|<v></v>)"


def workbook(rows, change=lambda sheet: None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("source", "target"), *rows]:
        book.active.append(row)
    change(book.active)
    book.save(content)
    return content.getvalue()


def edited(content, old, new):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(result, "w") as after:
        assert any(re.search(old, before.read(name)) for name in before.namelist())
        for name in before.namelist():
            after.writestr(name, re.sub(old, new, before.read(name)))
    return result.getvalue()


@pytest.mark.parametrize(
    ("first", "delimiter"),
    [("sep=;", ";"), ("\ufeffSEP=|", "|"), ('"sep=;"', ";"), ("sep=;;", ";"), ("sep=\t", "\t"), ("sep=^", "^"),
     ("#TYPE System.Management.Automation.PSCustomObject", ";")],
)  # fmt: skip
@pytest.mark.parametrize("typed", [[], ["data.skip_rows=1"]])
def test_a_line_that_declares_the_table_is_no_row(first, delimiter, typed, save, read):
    lines = [first, *map(delimiter.join, [("source", "target"), *ROWS])]
    assert read(save("a.csv", "\r\n".join(lines)), "translation", *typed) == ROWS


MARKED = {
    '="007"': "007", '="say ""no"""': 'say "no"', "'007": "007", "'=1+1": "=1+1", "'@bob don't": "@bob don't",
    "'-5": "-5", "'1/2": "1/2", "a_x000D_\nb": "a\nb", "_xD83D__xDE00_": "😀", "#N/A": "", "#NAME?": "", "#WERT!": "",
    "Err:502": "",
}  # fmt: skip
TEXT = ["'Tis true", "'90s", "'07", "'-' is a dash", "#winning!", "#1", "var_x0041_", "N/A", "a = b", "#####"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_markers_go_and_text_stays(name, save, read):
    cells = [*MARKED, *TEXT]
    quoted = "".join('"{}",x\n'.format(cell.replace('"', '""')) for cell in cells)
    content = f"source,target\n{quoted}\x1a" if name == "a.csv" else workbook((cell, "x") for cell in cells)
    assert [source for source, _ in read(save(name, content), "translation")] == [*MARKED.values(), *TEXT]


def test_an_error_value_is_no_class(save, stage_file):
    rows = "".join(f"text {n},{['a', 'b', '#N/A'][n % 3]}\n" for n in range(30))
    corpus = stage_file(save("a.csv", f"text,label\n{rows}"), "classification")
    assert corpus.labels == ("a", "b") and "10 error values as empty. The first is #N/A in row 4" in str(corpus.notes)


def test_numbers_and_dates_are_read_as_they_are_shown(save, read):
    shown = [(7, "000", "007"), (1.1, "0.00", "1.10"), (0.5, "0%", "50%"), (0.1 + 0.2, "General", "0.3"),
             (3.0, "General", "3"), (datetime(2024, 1, 2), "yyyy-mm-dd", "2024-01-02")]  # fmt: skip

    def set_formats(sheet):
        for row, (_, number_format, _) in enumerate(shown, 2):
            sheet.cell(row, 1).number_format = number_format

    path = save("a.xlsx", workbook([(value, "x") for value, _, _ in shown], set_formats))
    assert read(path, "translation") == [(text, "x") for _, _, text in shown]


def test_a_formula_gives_its_stored_result_or_is_refused(save, read):
    content = workbook([("one", "=1+1")])
    for lacking in (content, edited(content, NO_RESULT, b"</f><v>0</v>")):
        with pytest.raises(UserError, match=r"cell B2 holds the formula '=1\+1'"):
            read(save("a.xlsx", lacking), "translation")
    assert read(save("a.xlsx", edited(content, NO_RESULT, b"</f><v>2</v>")), "translation") == [("one", "2")]
    zero = edited(edited(content, NO_RESULT, b"</f><v>0</v>"), b'fullCalcOnLoad="1"', b"")
    assert read(save("a.xlsx", zero), "translation") == [("one", "0")]


def test_unread_formulas_hidden_sheets_lock_files_and_backups_do_no_harm(save, read):
    def add_extras(sheet):
        sheet["C1"], sheet["C2"] = "length", "=LEN(A2)"
        lists = sheet.parent.create_sheet("lists")
        lists["A1"], lists.sheet_state = "a", "hidden"

    path = save("data/a.xlsx", workbook(ROWS, add_extras))
    lock = save("data/~$a.xlsx", b"\x04user")
    for name in (".~lock.a.xlsx#", "a.xlsx.bak", "a.csv~", "Backup of a.xlk"):
        save(f"data/{name}", b"x" * 100_000)
    assert read(path.parent, "translation") == ROWS
    with pytest.raises(UserError, match="lock file"):
        read(lock, "translation")


def test_a_merged_cell_counts_for_each_of_its_rows_and_totals_are_no_example(save, read):
    rows = [("one", "a"), ("two", None), ("three", "b"), ("Total", "=SUBTOTAL(103,Table1[target])")]
    path = save("a.xlsx", workbook(rows, lambda sheet: sheet.merge_cells("B2:B3")))
    assert read(path, "translation") == [("one", "a"), ("two", "a"), ("three", "b")]
