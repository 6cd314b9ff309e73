"""Large files: too many rows are refused before any is parsed, and a long read shows its progress."""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePath
from typing import TypeVar

from attnlab.data.readers.files import DECOMPRESSORS, File, open_bytes, size, suffix
from attnlab.errors import UserError

log = logging.getLogger("attnlab")
Item = TypeVar("Item")
MOST_ROWS = 50_000_000  # of one split
PROGRESS_SECONDS = 10
BLOCK_BYTES = 2**22


def check_row_count(files: list[File]) -> None:
    """Counting line breaks is hundreds of times quicker than parsing the rows."""
    is_packed = any(suffix(file) == ".parquet" or PurePath(file.name.lower()).suffix in DECOMPRESSORS for file in files)
    if not is_packed and sum(map(size, files)) <= MOST_ROWS:  # a row takes at least one byte
        return
    rows = 0
    for file in files:
        for count in _row_counts(file):
            rows += count
            if rows > MOST_ROWS:
                raise UserError(
                    f"{file} takes the data over the limit of {MOST_ROWS:,} rows or lines for one split. "
                    "Save a part of it as a new file, and use that."
                )


def _row_counts(file: File) -> Iterator[int]:
    if suffix(file) in (".xlsx", ".xlsm", ".arrow"):  # not made of lines
        return
    with open_bytes(file) as stream:
        if suffix(file) == ".parquet":
            yield _parquet_rows(stream)
            return
        for block in iter(partial(stream.read, BLOCK_BYTES), b""):
            yield block.count(b"\n") or block.count(b"\r")


def _parquet_rows(stream: object) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return int(pq.read_metadata(stream).num_rows)
    except (pa.ArrowException, OSError):  # the reader reports the damage
        return 0


def with_progress(rows: Iterable[Item]) -> Iterator[Item]:
    reported = time.monotonic()
    for number, row in enumerate(rows, 1):
        yield row
        if number % 1000 == 0 and time.monotonic() - reported > PROGRESS_SECONDS:
            log.info(f"Read {number:,} rows so far.")
            reported = time.monotonic()
