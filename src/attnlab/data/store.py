"""Rows of text on disk, as Arrow files that are memory-mapped: no step holds a whole corpus in memory."""

import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from attnlab.data.readers.answers import OTHER_ANSWERS
from attnlab.data.readers.columns import quote
from attnlab.data.readers.reader import Fields
from attnlab.errors import UserError

BATCH_CHARACTERS = 2_000_000
_mapped: WeakSet[mmap.mmap] = WeakSet()  # the files behind the open tables


def schema(width: int) -> pa.Schema:
    if width == 1:
        return pa.schema([("source", pa.string())])
    return pa.schema([("source", pa.string()), ("target", pa.string()), (OTHER_ANSWERS, pa.list_(pa.string()))])


def as_table(rows: Iterable[Fields], width: int) -> pa.Table:
    return _without_empty_answers(pa.Table.from_batches(batches(rows, width), schema(width)))


def _without_empty_answers(table: pa.Table) -> pa.Table:
    is_empty = OTHER_ANSWERS in table.column_names and table[OTHER_ANSWERS].null_count == len(table)
    return table.drop_columns(OTHER_ANSWERS) if is_empty else table


def other_answers(table: pa.Table) -> list[list[str]]:
    """For each row, the right answers besides its target. Empty if no row has any."""
    return [each or [] for each in table[OTHER_ANSWERS].to_pylist()] if OTHER_ANSWERS in table.column_names else []


def batches(rows: Iterable[Fields], width: int) -> Iterator[pa.RecordBatch]:
    waiting: list[Fields] = []
    characters = 0
    for row in rows:
        waiting.append(row)
        characters += sum(map(len, row)) + 50  # a row costs memory even when it is empty
        if characters > BATCH_CHARACTERS:
            yield _batch(waiting, width)
            waiting, characters = [], 0
    if waiting:
        yield _batch(waiting, width)


def _batch(rows: list[Fields], width: int) -> pa.RecordBatch:
    columns: list[list[Any]] = [[row[column] for row in rows] for column in range(width)]
    if width == 2:
        columns.append([row[2:] or None for row in rows])
    try:
        return pa.record_batch(columns, schema=schema(width))
    except UnicodeError as error:
        text = quote(getattr(error, "object", ""))
        raise UserError(
            f"The text {text} contains an incomplete Unicode character, such as \\ud83d. Remove it."
        ) from error


def write_rows(path: Path, rows: Iterable[Fields], width: int) -> pa.Table:
    return write_batches(path, batches(rows, width), width)


def write_batches(path: Path, content: Iterable[pa.RecordBatch], width: int) -> pa.Table:
    with path.open("wb") as file:
        with pa.ipc.new_file(file, schema(width)) as writer:
            for batch in content:
                writer.write_batch(batch)
        file.flush()
        os.fsync(file.fileno())
    return open_table(path)


def open_table(path: Path) -> pa.Table:
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _mapped.add(content)
    reader, read = pa.ipc.open_file(pa.py_buffer(content)), []
    for index in range(reader.num_record_batches):
        read.append(reader.get_batch(index))
        release_pages()
    return _without_empty_answers(pa.Table.from_batches(read, reader.schema))


def release_pages() -> None:
    """What is read of a mapped file stays in the process's memory, unless it is given back. The tables stay valid."""
    for content in list(_mapped) if hasattr(mmap, "MADV_DONTNEED") else ():  # Windows has no such call
        content.madvise(mmap.MADV_DONTNEED)


def kept_batches(table: pa.Table, keep: np.ndarray) -> Iterator[pa.RecordBatch]:
    """Of a table of examples, for `write_batches`. `keep` has one truth value for each row."""
    end = 0
    for batch in table.to_batches():
        start, end = end, end + len(batch)
        kept = batch.filter(keep[start:end])
        release_pages()
        if OTHER_ANSWERS not in kept.column_names:
            field = schema(2).field(OTHER_ANSWERS)
            kept = kept.append_column(field, pa.nulls(len(kept), field.type))
        yield kept


def rows_of(table: pa.Table) -> Iterator[Fields]:
    for batch in table.to_batches():
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        release_pages()
        yield from rows if batch.num_columns < 3 else ((source, target, *(more or ())) for source, target, more in rows)
