"""A file, compressed or not, on disk or in an archive -> bytes or lines of text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from attnlab.errors import UserError

File = Path | zipfile.Path
MAX_ROW_CHARACTERS = 1_000_000
PIECE_CHARACTERS = 10_000  # of a longer line in a language model's text
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, EOFError, zlib.error)
LAST_WORD = re.compile(r"(?s).*\S(?=\s)")


def plain_name(name: str) -> str:
    """In lower case and without the suffix of its compression: "train.csv" for Train.CSV.gz."""
    path = PurePath(name.lower())
    return path.stem if path.suffix in DECOMPRESSORS else path.name


def suffix(file: File) -> str:
    """The suffix that names the format."""
    return PurePath(plain_name(file.name)).suffix


def size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def damaged(file: File, error: Exception) -> UserError:
    return UserError(f"{file} is damaged, or its format does not match its extension ({error}). Save or copy it again.")


@contextmanager
def refusing_deep_nesting(file: File) -> Iterator[None]:
    """Parsers, and our own readers of their results, call themselves once for each level."""
    try:
        yield
    except RecursionError as error:
        raise UserError(
            f"{file} is nested too deeply: it has hundreds of levels inside each other. "
            "Check that it is the right file, or save it with fewer levels."
        ) from error


@contextmanager
def open_bytes(file: File) -> Iterator[Any]:
    decompress = DECOMPRESSORS.get(PurePath(file.name.lower()).suffix)
    try:
        with file.open("rb") as stream:
            yield decompress(stream) if decompress else stream
    except DAMAGE as error:
        raise damaged(file, error) from error
    except OSError as error:
        if error.errno is None:  # how bz2 reports damage
            raise damaged(file, error) from error
        raise


@contextmanager
def open_text(file: File, encoding: str, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    with open_bytes(file) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding=encoding, newline=newline)
        except LookupError as error:
            raise UserError(f"data.encoding={encoding} is unknown. Try utf-8, utf-16, cp1252 or gb18030.") from error
        try:
            yield text
        except UnicodeError as error:
            raise _wrong_encoding(file, encoding) from error


def line_ending(text: io.TextIOBase) -> str:
    """The file's own line ending. The other kinds are part of a line, and would shift a parallel corpus."""
    cr = lf = crlf = 0
    last = ""
    for block in iter(partial(text.read, MAX_ROW_CHARACTERS), ""):
        crlf += (last + block).count("\r\n")
        cr += block.count("\r")
        lf += block.count("\n")
        last = block[-1]
        ends_in_lf = last == "\n" and not block.endswith("\r\n")
        if not cr:
            return "\n"
    if cr - crlf > (lf if last == "\r" else 10 * lf):
        return "\r"
    # Where both endings are common, or lines were added at the end, two programs wrote the file.
    return "\r\n" if crlf > 5 * (lf - crlf) and not ends_in_lf else "\n"


def read_lines(file: File, encoding: str, strict: bool = False, any_length: bool = False) -> Iterator[str]:
    """Each ends in "\\n", except perhaps the last.

    With `strict`, a bare LF in a CRLF file is part of its line. With `any_length`, a line over the limit comes in
    pieces, of which only the last ends in "\\n".
    """
    with open_text(file, encoding, newline="") as text:
        ending = line_ending(text)
    newline: str | None = ending if strict else "\n"
    if ending == "\r":
        newline = None  # every kind of ending ends a line
    with open_text(file, encoding, newline) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 2), ""), 1):
            if number == 1 and "\0" in line:
                raise _wrong_encoding(file, encoding)
            line = _with_lf(line).removeprefix("\ufeff")  # joined files have byte-order marks in the middle
            if len(line) - line.endswith("\n") <= MAX_ROW_CHARACTERS:
                yield line
            elif any_length:
                yield from _pieces(line, text)
            else:
                raise too_long(f"{file}, line {number}")


def _with_lf(line: str) -> str:
    return line[:-1].rstrip("\r") + "\n" if line.endswith("\r\n") else line


def _pieces(line: str, text: io.TextIOWrapper) -> Iterator[str]:
    """Cut after a word where there is one, so that the tokens are those of the whole line."""
    while True:
        if len(line) <= PIECE_CHARACTERS and not line.endswith("\n"):
            line = _with_lf(line + text.readline(10 * PIECE_CHARACTERS))
        if len(line) <= PIECE_CHARACTERS:
            yield line
            return
        word = LAST_WORD.match(line, 0, PIECE_CHARACTERS)
        cut = word.end() if word else PIECE_CHARACTERS
        yield line[:cut]
        line = line[cut:]


def too_long(where: str) -> UserError:
    return UserError(f"{where} is over the limit of {MAX_ROW_CHARACTERS:,} characters. Break it into shorter lines.")


def _wrong_encoding(file: File, encoding: str) -> UserError:
    return UserError(
        f"{file} is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or name its encoding: "
        "data.encoding=gb18030 (Chinese Windows), cp1252 (Western Windows), latin-1 (older corpora) "
        "or utf-16 (Excel's Unicode text)."
    )
