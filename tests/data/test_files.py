"""Users' files, as they really are saved, give the examples that were written into them or a message."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from attnlab.errors import UserError

TEXTS = [
    "Good, really good.",
    'He said "no".',
    "NA",
    "null",
    "Café; müde",
    "Two\nlines.",
    "很好看",
    "007",
    "",
    "So bad.",
]
REVIEWS = [(text, "pos" if number % 2 else "neg") for number, text in enumerate(TEXTS)]
RECORDS = [{"text": text, "label": label} for text, label in REVIEWS]
PAIRS = [('"Come in, he said.', "Komm rein."), ('It is 5" long.', 'Es ist 5" lang.'), ('Now go."', 'Nun geh."')]


def table(rows, header=("text", "label"), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows([header, *rows] if header else rows)
    return text.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(records):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), content)
    return content.getvalue()


JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAVED = {
    "clean.csv": table(REVIEWS),
    "no header.csv": table(REVIEWS, header=None),
    "label first.csv": table([row[::-1] for row in REVIEWS], header=None),
    "semicolons.csv": table(REVIEWS, delimiter=";"),
    "excel.CSV": "\ufeff" + table(REVIEWS).replace("\n", "\r\n"),
    "blank rows.csv": "\n" + table(REVIEWS).replace("NA,neg\n", "NA,neg\n\n,\n") + "\n\n",
    "extra columns.csv": table([(n, "x", b, a) for n, (a, b) in enumerate(REVIEWS)], ("", "user", " LABEL", "Text")),
    "all quoted.csv": table(REVIEWS, quoting=csv.QUOTE_ALL),
    "joined.csv": table(REVIEWS[:4]) + "\ufeff" + table(REVIEWS[4:]),
    "数据 (1).tsv": table(REVIEWS, delimiter="\t"),
    "tabs.txt": table(REVIEWS, delimiter="\t"),
    "packed.csv.gz": gzip.compress(table(REVIEWS).encode()),
    "lines.jsonl": JSON_LINES,
    "lines.json": JSON_LINES,
    "list.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "arrays.json": json.dumps(REVIEWS),
    "table.parquet": parquet(RECORDS),
    "book.xlsx": workbook(reviews=[("text", "label"), (), *REVIEWS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_examples(name, save, read):
    assert read(save(name, SAVED[name]), "classification") == REVIEWS


CELLS = st.text(" ab,;\"'|\t\né中", min_size=1, max_size=8).map(lambda text: f"x{text}y.")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(save, read, pairs, delimiter):
    path = save("pairs.csv", table(pairs, ("source", "target"), delimiter=delimiter))
    assert read(path, "translation") == pairs


def test_quotes_in_tab_separated_text_are_text_even_where_they_could_pair_up(save, read):
    assert read(save("pairs.tsv", "".join(f"{a}\t{b}\n" for a, b in PAIRS)), "translation") == PAIRS
    pairs = [('"Come in.', "Komm rein."), ('Sit down."', "Setz dich."), ("Thanks.", "Danke.")]
    assert read(save("more.tsv", "".join(f"{a}\t{b}\n" for a, b in pairs)), "translation") == pairs


NAMED_ODDLY = table(REVIEWS, ("Meinung", "Wertung"))
AMBIGUOUS = {  # the file, words of the message, and the keys that settle it
    "title.csv": ("Film reviews\n\n" + table(REVIEWS), "title", ["data.skip_rows=2"]),
    "padded title.csv": ("Film reviews,\n" + table(REVIEWS), "title", ["data.skip_rows=1"]),
    "title.xlsx": (workbook(a=[("Export", "May"), ("text", "label"), *REVIEWS]), "title", ["data.skip_rows=1"]),
    "odd names.csv": (NAMED_ODDLY, "name the columns", ["data.header=true"]),
    "two texts.csv": (
        table([(*row, "x") for row in REVIEWS], ("text", "label", "review")),
        "'review'",
        ["data.source=0"],
    ),
    "gbk.csv": (table(REVIEWS).encode("gb18030"), "not UTF-8", ["data.encoding=gb18030"]),
    "unicode.txt": (table(REVIEWS, delimiter="\t").encode("utf-16"), "not UTF-8", ["data.encoding=utf-16"]),
    "sheets.xlsx": (workbook(notes=[("hi",)], all=[("text", "label"), *REVIEWS]), "'notes'", ["data.sheet=all"]),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_file_gets_a_message_with_the_key_that_settles_it(name, save, read):
    content, cause, keys = AMBIGUOUS[name]
    path = save(name, content)
    with pytest.raises(UserError, match=cause) as error:
        read(path, "classification")
    assert all(key.partition("=")[0] in str(error.value) for key in keys)
    assert read(path, "classification", *keys) == REVIEWS


BROKEN = {
    "open quote.csv": ('text,label\nFine.,pos\n"Oh no,neg\nGood.,pos\n', "line 3.*data.quoted"),
    "bare comma.csv": ("text,label\nFine.,pos\nOh, no,neg\nGood.,pos\n", "row 3 has 3 cells"),
    "cut.csv.gz": (gzip.compress(table(REVIEWS).encode())[:-20], "damaged"),
    "cut.parquet": (parquet(RECORDS)[:-20], "damaged"),
    "cut.jsonl": (JSON_LINES[:-5], "line 10 is not JSON"),
    "text.xlsx": (table(REVIEWS), "damaged"),
    "old.xls": (b"\xd0\xcf\x11\xe0", "Save it as"),
    "columns.json": ('{"text": {"0": "a"}, "label": {"0": "b"}}', "orient"),
    "lists.jsonl": ('{"text": "a", "label": ["x", "y"]}', "holds a list"),
    "surrogate.jsonl": ('{"text": "a\\ud83d", "label": "x"}', "incomplete Unicode"),
    "long.csv": ("text,label\n" + "a" * 1_000_001 + ",pos\n", "line 2 is over the limit of 1,000,000"),
    "empty.csv": ("", "no examples"),
    "header.csv": ("text,label\n", "no examples"),
    "one column.txt": ("A sentence.\nAnother one.\n", "data.target_path"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_gets_a_message(name, save, stage_file):
    content, message = BROKEN[name]
    with pytest.raises(UserError, match=message):
        stage_file(save(name, content), "classification")


def test_labels_that_differ_only_in_case(save, stage_file):
    path = save("a.csv", table([*REVIEWS, ("Best.", "Pos")]))
    with pytest.raises(UserError, match=r"'Pos', 'pos'.*data.label_case=merge"):
        stage_file(path, "classification")
    assert stage_file(path, "classification", "data.label_case=merge").labels == ("neg", "pos")
    kept = stage_file(path, "classification", "data.label_case=keep")
    assert kept.labels == ("Pos", "neg", "pos")
    assert any("only one row" in note and "'Pos'" in note for note in kept.notes)


def test_a_label_reads_alike_however_it_is_stored(save, read):
    labels = [1, 1.0, "1", "1.0", True, "é", "e\u0301"]
    path = save("a.jsonl", "\n".join(json.dumps({"text": "a", "label": label}) for label in labels))
    assert [label for _, label in read(path, "classification")] == ["1", "1", "1", "1", "true", "é", "é"]


def test_a_label_column_that_is_unique_to_each_row(save, stage_file):
    path = save("a.csv", table([(text, f"row{number}") for number, text in enumerate(TEXTS)]))
    with pytest.raises(UserError, match=r"10 different labels.*data.target"):
        stage_file(path, "classification")


def test_a_misspelt_column_lists_the_real_ones(save, stage_file):
    with pytest.raises(UserError, match=r"no column 'lable'.*'text', 'label'"):
        stage_file(save("a.csv", table(REVIEWS)), "classification", "data.source=text", "data.target=lable")


def test_every_row_is_used_or_counted_and_held_out_pairs_are_kept(save, stage_file, rows):
    content = "source,target\nOne.,Eins.\n,\nTwo.,\nThree.,Drei.\n"
    path = save("set/train.csv", content).parent
    save("set/dev.csv", content), save("set/test.csv", content)
    corpus = stage_file(path, "translation", "data.overlap=keep")
    assert rows(corpus)["train"] == [("One.", "Eins."), ("Three.", "Drei.")]
    assert rows(corpus)["test"] == [("One.", "Eins."), ("Two.", ""), ("Three.", "Drei.")]
    assert "train.csv: skipped 1 blank row." in corpus.notes
    assert any(note.startswith("train: skipped 1 row with one side empty") for note in corpus.notes)
    assert corpus.overlap == {"validation": 2, "test": 2}


def test_later_splits_are_read_by_the_names_of_the_first(save, stage_file, rows):
    path = save("set/train.csv", "en,de\nOne.,Eins.\nTwo.,Zwei.\n").parent
    save("set/test.csv", "DE,EN\nDrei.,Three.\n")
    assert rows(stage_file(path, "translation"))["test"] == [("Three.", "Drei.")]
    save("set/test.csv", "en,remarks\nThree.,hard\n")
    with pytest.raises(UserError, match="same column names"):
        stage_file(path, "translation")


def test_aligned_files(save, read):
    english = save("pair/train.en-de.en", "".join(f"{a}\r\n" for a, _ in PAIRS) + "\r\n")
    german = save("pair/train.en-de.de.gz", gzip.compress("\n".join(b for _, b in PAIRS).encode()))
    assert read(english, "translation", f"data.target_path={german}") == PAIRS
    assert read(english.parent, "translation", "data.source=en") == PAIRS
    assert read(english.parent, "translation", "data.target=en") == [pair[::-1] for pair in PAIRS]
    with pytest.raises(UserError, match="which is the source"):
        read(english.parent, "translation")
    with pytest.raises(UserError, match=r"has 3 lines and .* has 2.*data.target_path"):
        read(english, "translation", f"data.target_path={save('short.de', 'Eins.' + chr(10) + 'Zwei.')}")


def test_only_line_ends_end_a_line(save, read):
    source, target = save("a.src", "one\u2028two\x0cthree\x85four\n"), save("a.tgt", "eins\tzwei\n")
    assert read(source, "translation", f"data.target_path={target}") == [
        ("one\u2028two\x0cthree\x85four", "eins\tzwei")
    ]


def test_a_zip_archive_made_on_a_mac(tmp_path, stage_file, rows):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("set/train.csv", "set/test.csv", "set/README.md", "__MACOSX/set/._train.csv", "set/other.csv"):
            archive.writestr(name, table(REVIEWS))
    corpus = stage_file(tmp_path / "set.zip", "classification", "data.overlap=keep")
    assert rows(corpus)["test"] == REVIEWS
    assert any("'other.csv'" in note for note in corpus.notes)


def test_a_runs_column_names_are_used_only_where_another_file_has_them(save, read):
    languages = "data.source=de", "data.target=en"
    assert read(save("a.csv", "en,de\nOne.,Eins.\n"), "translation", *languages) == [("Eins.", "One.")]
    assert read(save("b.tsv", "Eins.\tOne.\n"), "translation", *languages) == [("Eins.", "One.")]


@pytest.mark.parametrize(
    ("target", "language"), [("我喜欢猫。", "zh"), ("私は猫が好きです。", None), ("Katzen.", None)]
)
def test_chinese_targets_are_recognised(target, language, save, stage_file):
    path = save("a.csv", table([(f"Cats {n}.", target) for n in range(10)], ("source", "target")))
    assert stage_file(path, "translation").target_language == language
    assert stage_file(path, "translation", "data.target_language=xx").target_language == "xx"
