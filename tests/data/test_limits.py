"""Input that is too large or too deep is refused quickly, and a long read shows its progress."""

import gzip
import io
import zipfile

import pytest

from attnlab.errors import UserError

DEEP = 100_000


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


LARGE = {
    "one.zip": zipped(a_csv="text,label\n" + "a,b\n" * 200),
    "several.zip": zipped(a_csv="text,label\n" + "a,b\n" * 60, b_csv="text,label\n" + "a,b\n" * 60),
    "a.txt.gz": gzip.compress(b"a\r" * 200),
}


@pytest.mark.parametrize("name", LARGE)
def test_too_many_rows_are_refused(name, save, read, monkeypatch):
    monkeypatch.setattr("attnlab.data.readers.volume.MOST_ROWS", 100)
    with pytest.raises(UserError, match="over the limit of 100 rows"):
        read(save(name, LARGE[name]), "lm")


def test_a_long_read_shows_progress(save, read, monkeypatch, messages):
    monkeypatch.setattr("attnlab.data.readers.volume.PROGRESS_SECONDS", -1)
    assert len(read(save("a.txt", "a\n" * 2500), "lm")) == 2500
    assert "Read 2,000 rows so far." in messages.text


def nested(opening, middle, closing, depth=DEEP):
    return opening * depth + middle + closing * depth


NESTED = {
    "a.tmx": f'<tmx><tu><tuv lang="en"><seg>{nested("<hi>", "a", "</hi>")}</seg></tuv></tu></tmx>',
    "a.xlf": f"<xliff><trans-unit><source>{nested('<g>', 'a', '</g>')}</source></trans-unit></xliff>",
    "a.json": nested("[", "", "]"),
    "a.jsonl": nested('{"a":', "1", "}"),
    "parsed.jsonl": f'{{"instruction": "a", "output": "b", "history": {nested("[", "1", "]", 900)}}}',
}


@pytest.mark.parametrize("name", NESTED)
def test_deep_nesting_is_refused_or_read(name, save, read):
    try:
        rows = read(save(name, NESTED[name]), "qa")
    except UserError as error:
        assert "nested too deeply" in str(error)
    else:  # newer versions of Python can follow 900 levels
        assert (name, rows) == ("parsed.jsonl", [("1\n\na", "b")])


def test_archives_inside_archives_end(save, read):
    content = zipped(a_txt="text\n")
    for _ in range(15):
        content = zipped(a_zip=content)
    with pytest.raises(UserError, match="inside more than 10"):
        read(save("a.zip", content), "lm")
