"""Carving missing splits, splitting again by shares, and taking subsets. None of it depends on `seed`."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attnlab.config.schema import RunConfig
from attnlab.data.readers.layout import SPLITS
from attnlab.data.readers.reader import Row
from attnlab.data.store import rows_of
from attnlab.errors import UserError

MAX_CARVED_ROWS = 5000
CARVED_SHARE, CARVED_TEXT_SHARE = 0.1, 0.05


def divide(tables: dict[str, pa.Table], config: RunConfig, notes: list[str]) -> dict[str, Iterable[Row]]:
    """The rows of the three splits, in the order of the files, from the splits that the corpus came with."""
    data, is_text = config.data, config.columns.is_stream
    missing = [split for split in SPLITS[1:] if split not in tables]
    if data.split:
        if len(data.split) != len(SPLITS):
            raise UserError(
                "data.split needs three fractions, for train, validation and test, as in data.split=[0.8,0.1,0.1]."
            )
        shares = {split: share / sum(data.split) for split, share in zip(SPLITS[1:], data.split[1:], strict=True)}
        given = [tables[split] for split in SPLITS if split in tables]
        tables = {"train": pa.concat_tables(given, promote_options="default")}
    else:
        shares = dict.fromkeys(missing, CARVED_TEXT_SHARE if is_text else CARVED_SHARE)
        if missing:
            notes.append(f"No {' or '.join(missing)} split was given, so a part of the training data is used instead.")
    most = len(tables["train"]) if data.split else MAX_CARVED_ROWS
    limits = {split: data.limit_train if split == "train" else data.limit_eval for split in SPLITS}

    if is_text:
        # Published figures cut at an exact character, and so must we where there are few lines to cut between.
        lines = pc.sum(pc.ends_with(tables["train"]["source"], "\n")).as_py() or 0
        exact = config.corpus.kind == "catalogued" or lines < max(100, len(tables["train"]))
        texts = {split: rows_of(table) for split, table in tables.items()}
        texts |= _cut_text(tables["train"], shares, most, exact)
        return {split: islice(texts[split], limits[split]) for split in SPLITS}

    stratify = config.columns.labelled
    chosen = {split: (table, _shuffled(table, stratify)) for split, table in tables.items()}
    pool, order = chosen["train"]
    for split in reversed(shares):
        start = max(0, len(order) - min(most, max(1, round(shares[split] * len(pool)))))
        order, chosen[split] = order[:start], (pool, order[start:])
    chosen["train"] = pool, order
    return {split: _take(*chosen[split], limits[split]) for split in SPLITS}


def _shuffled(table: pa.Table, stratify: bool) -> np.ndarray:
    """Row numbers in a fixed random order. Stratified: every stretch of it has the labels in their overall shares."""
    order = np.random.RandomState(0).permutation(len(table))  # frozen across NumPy versions
    if not stratify or not len(order):
        return order
    labels = pc.index_in(table["target"], value_set=pc.unique(table["target"])).to_numpy()[order]
    by_label, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    rank = np.empty(len(order))
    rank[by_label] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return order[np.argsort((rank + 0.5) / counts[labels], kind="stable")]


def _take(table: pa.Table, order: np.ndarray, limit: int | None) -> Iterator[Row]:
    """A smaller limit gives a subset of a larger one."""
    keep = np.zeros(len(table), dtype=bool)
    keep[order[:limit]] = True
    return rows_of(table, keep)


def _cut_text(table: pa.Table, shares: dict[str, float], most: int, exact: bool) -> dict[str, Iterator[Row]]:
    """Held-out text is the end of the text, so that no split has gaps."""
    ends = np.concatenate([[0], np.cumsum(pc.utf8_length(table["source"]).to_numpy(), dtype=np.int64)])
    parts, stop = {}, int(ends[-1])
    for split in reversed(shares):
        start, last_line = stop - round(shares[split] * ends[-1]), int(np.searchsorted(ends, stop))
        if not exact:
            start = int(ends[max(0, min(np.searchsorted(ends, start), last_line - 1))])
        start = max(start, int(ends[max(0, last_line - most)]))
        parts[split], stop = _characters(table, start, stop), start
    return parts | {"train": _characters(table, 0, stop)}


def _characters(table: pa.Table, start: int, stop: int) -> Iterator[Row]:
    position = 0
    for (line,) in rows_of(table):
        if position >= stop:
            return
        if part := line[max(0, start - position) : stop - position]:
            yield (part,)
        position += len(line)
