"""The texts to predict for: the lines of a file or of standard input, or one column of a table."""

import io
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from attnlab.config.build import build
from attnlab.config.data import DELIMITERS, DataConfig
from attnlab.config.overrides import parse, prepare
from attnlab.config.schema import RunConfig
from attnlab.data.readers.aligned import HEAD_LINES
from attnlab.data.readers.archives import is_archive
from attnlab.data.readers.columns import known_names, plain
from attnlab.data.readers.files import File, line_ending, open_bytes, suffix
from attnlab.data.readers.formats import UNREADABLE, is_table
from attnlab.data.readers.layout import find_splits
from attnlab.data.readers.reader import Fields, Reader
from attnlab.data.readers.spreadsheet import DECLARATION
from attnlab.data.readers.tagged import is_tagged, read_tagged
from attnlab.errors import UserError

log = logging.getLogger("attnlab")
TABLE_KEYS = [f"data.{name}" for name in ("source", "header", "skip_rows", "delimiter", "quoted", "sheet", "encoding")]


def read_file(path: Path, encoding: str, settings: list[str], config: RunConfig) -> list[str]:
    """`settings` are typed keys. They say how a table is laid out, and so make any file one."""
    if any(setting.partition("=")[0] not in TABLE_KEYS for setting in settings):
        raise UserError(f"Give either texts or --file, not both. For a table, --file takes: {', '.join(TABLE_KEYS)}.")
    typed = {override.key_or_group[5:]: override.value() for override in parse(list(map(prepare, settings)))}
    if suffix(path) in UNREADABLE:
        raise UserError(f"{path} is in a format that attnlab does not read. Save it as .csv, .xlsx or .txt.")
    data = build(DataConfig, {"encoding": encoding} | typed, "data.")
    is_hint = data.source is None
    if is_hint:
        target = config.data.target if isinstance(config.data.target, str) else None
        data = replace(data, source=config.data.source, target=target)
    notes: list[str] = []
    reader = Reader(data, config.columns, notes, names_are_hints=is_hint)

    def read(file: File) -> Iterator[Fields]:
        if not is_table(file) and not typed.keys() - {"encoding"}:
            with open_bytes(file) as stream:
                lines = read_stream(stream.read(), str(file), data.encoding)
            if config.columns.is_stream or not _are_rows(lines, file, data):
                return ((line,) for line in lines)
        return ((text,) for text in reader.tables.inputs(file))

    if is_archive(path) or path.is_dir():
        splits = find_splits(path, replace(config, data=data), notes)
        if not splits:
            raise UserError(f"{path} holds no text file or table. Give another path to --file.")
        if len(splits) > 1:
            notes.append(f"{path.name}: all of its splits were read, in the order {', '.join(splits)}.")
        texts = [row[0].removesuffix("\n") for entries in splits.values() for row in reader.rows(entries, read)]
    else:
        texts = [row[0] for row in read(path)]
    for note in notes:
        log.info(note)
    return texts


def _are_rows(lines: list[str], file: File, data: DataConfig) -> bool:
    """Whether a text file is a table. Sentences have commas too, so only tabs or a header can show it."""
    filled = list(islice(filter(None, map(str.strip, lines)), HEAD_LINES))
    if not filled:
        return False
    if DECLARATION.fullmatch(filled[0]) or 2 * sum("\t" in line for line in filled) > len(filled):
        return True
    known = known_names() | {plain(name) for name in (data.source, data.target) if isinstance(name, str)}
    for name, delimiter in DELIMITERS.items():
        cells = [plain(cell).strip('"') for cell in filled[0].split(delimiter)]
        if len(known.intersection(cells)) > 1:
            return True
        if len(filled) > 4 and len(cells) > 1 and all(line.count(delimiter) >= len(cells) - 1 for line in filled):
            log.warning(f"Each line of {file.name} is one input. If it is a table, add data.delimiter={name}.")
    return False


def read_stream(content: bytes, name: str, encoding: str) -> list[str]:
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise UserError(f"{name} cannot be read as {encoding} ({error}). Give its encoding with --encoding.") from error
    if "\0" in text:
        raise UserError(
            f"{name} contains NUL bytes, so it is not text in {encoding}. Give its encoding with --encoding."
        )
    ending = line_ending(io.StringIO(text, newline=""))
    lines = [line.rstrip("\r") for line in text.removesuffix(ending).split(ending)] if text else []
    if not is_tagged(Path(name), lines[:3]):
        stray = next((number for number, line in enumerate(lines, 1) if {"\r", "\n"} & set(line.strip())), 0)
        if stray:
            log.warning(
                f"{name}, line {stray:,} contains a different kind of line ending. "
                "It is read as part of the text, and does not start a new input."
            )
        return lines
    log.info(f"{name}: left out the markup.")
    return [text for _, text in read_tagged(Path(name), lines[:HEAD_LINES], (f"{line}\n" for line in lines))]
