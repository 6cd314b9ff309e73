"""Carving missing splits, splitting again by shares, and taking subsets. None of it depends on `seed`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attnlab.config.schema import RunConfig
from attnlab.data.readers.layout import SPLITS
from attnlab.data.readers.reader import Fields
from attnlab.data.repeats import copied_lines, groups, overlap
from attnlab.data.store import batches, kept_batches, rows_of
from attnlab.errors import UserError, counted

HELD_OUT = SPLITS[1:]
MAX_CARVED_ROWS = 5000
CARVED_SHARE, CARVED_TEXT_SHARE = 0.1, 0.05
LEAST_SHARE_LEFT = 0.1  # of the training rows, once the repeats are left out

Text = Callable[[], Iterator[Fields]]  # gives the lines, as often as it is called


@dataclass(frozen=True)
class Division:
    batches: dict[str, Iterable[pa.RecordBatch]]  # of each split, in the order of the files
    overlap: dict[str, int]  # how many validation and test rows the training rows still give away
    left_out: int  # training rows


@dataclass(frozen=True)
class Examples:
    """Some rows of a table, in a fixed random order."""

    table: pa.Table
    keys: pa.Table
    order: np.ndarray

    def where(self, mask: np.ndarray) -> "Examples":
        """The mask has one value for each row of the table."""
        return replace(self, order=self.order[mask[self.order]])

    def own_keys(self) -> pa.Table:
        return self.keys.take(self.order)

    def batches(self) -> Iterator[pa.RecordBatch]:
        keep = np.zeros(len(self.table), dtype=bool)
        keep[self.order] = True
        return kept_batches(self.table, keep)


def is_users_data(config: RunConfig) -> bool:
    """Catalogued corpora stay as published, and the built-in generators keep their splits apart themselves."""
    return config.corpus.kind != "catalogued" and not any(part.is_builtin for part in config.parts("data"))


def leaves_out_repeats(config: RunConfig) -> bool:
    return config.data.overlap == "remove" and is_users_data(config)


def divide(tables: dict[str, pa.Table], keys: dict[str, pa.Table], config: RunConfig, notes: list[str]) -> Division:
    """The three splits, from those that the corpus came with. A continuous text's `keys` are empty."""
    data, is_text = config.data, config.columns.is_stream
    if data.split:
        if len(data.split) != len(SPLITS):
            raise UserError(
                "data.split needs three fractions, for train, validation and test, as in data.split=[0.8,0.1,0.1]."
            )
        shares = {split: share / sum(data.split) for split, share in zip(HELD_OUT, data.split[1:], strict=True)}
        tables = _joined(tables)
    else:
        missing = [split for split in HELD_OUT if split not in tables]
        shares = dict.fromkeys(missing, CARVED_TEXT_SHARE if is_text else CARVED_SHARE)
        if missing:
            notes.append(f"No {' or '.join(missing)} split was given, so a part of the training data is used instead.")
    most = len(tables["train"]) if data.split else MAX_CARVED_ROWS
    if is_text:
        return _divide_text(tables, shares, most, config)
    if data.split:
        keys = _joined(keys)
    return _divide_examples(tables, keys, shares, most, config)


def _joined(tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
    given = [tables[split] for split in SPLITS if split in tables]
    return {"train": pa.concat_tables(given, promote_options="default")}


def _limit(split: str, config: RunConfig) -> int | None:
    return config.data.limit_train if split == "train" else config.data.limit_eval


def _check_enough_is_left(repeats: np.ndarray, unit: str) -> None:
    if len(repeats) and repeats.mean() > 1 - LEAST_SHARE_LEFT:
        raise UserError(
            f"{repeats.sum():,} of the {counted(len(repeats), unit)} for training repeat the validation or test data, "
            "so the scores would only measure memory. Give data with more different texts. If you want to test on "
            "the training texts, add data.overlap=keep."
        )


def _divide_examples(
    tables: dict[str, pa.Table], keys: dict[str, pa.Table], shares: dict[str, float], most: int, config: RunConfig
) -> Division:
    splits = {
        split: Examples(table, keys[split], _shuffled(table, np.arange(len(table)), config))
        for split, table in tables.items()
    }
    if shares:
        sizes = {split: min(most, max(1, round(share * len(tables["train"])))) for split, share in shares.items()}
        splits |= _carve(splits["train"], sizes, config)
    left_out = 0
    if leaves_out_repeats(config):
        train = splits["train"]
        repeats = overlap(train.own_keys(), pa.concat_tables(splits[split].own_keys() for split in HELD_OUT))[0]
        _check_enough_is_left(repeats, "row")
        splits["train"] = replace(train, order=train.order[~repeats])
        left_out = int(repeats.sum())
    # A smaller limit gives a subset of a larger one.
    splits = {split: replace(splits[split], order=splits[split].order[: _limit(split, config)]) for split in SPLITS}
    trained = splits["train"].own_keys()
    counts = {split: int(overlap(trained, splits[split].own_keys())[1].sum()) for split in HELD_OUT}
    return Division({split: examples.batches() for split, examples in splits.items()}, counts, left_out)


def _carve(pool: Examples, sizes: dict[str, int], config: RunConfig) -> dict[str, Examples]:
    """Each held-out split takes whole groups from the end of a random order, until it has its size."""
    is_grouped = config.data.overlap != "ignore" and not config.corpus.fixed_splits
    group_of_row = groups(pool.keys) if is_grouped else np.arange(len(pool.table))
    group_sizes = np.bincount(group_of_row)
    order = _shuffled(pool.table, np.flatnonzero(group_sizes), config)
    too_large = group_sizes[order] > min(sizes.values())
    order = order[np.argsort(-group_sizes[order] * too_large, kind="stable")]  # those are the last to be held out
    carved = {}
    for split in reversed(sizes):
        needed = np.searchsorted(np.cumsum(group_sizes[order[::-1]]), sizes[split]) + 1
        start = max(0, len(order) - int(needed))
        carved[split] = pool.where(np.isin(group_of_row, order[start:]))
        order = order[:start]
    return carved | {"train": pool.where(np.isin(group_of_row, order))}


def _shuffled(table: pa.Table, rows: np.ndarray, config: RunConfig) -> np.ndarray:
    """The row numbers in a fixed random order. Every stretch of it has the labels in their overall shares."""
    order = rows[np.random.RandomState(0).permutation(len(rows))]  # frozen across NumPy versions
    if not config.columns.labelled or not len(order):
        return order
    labels = pc.index_in(table["target"], value_set=pc.unique(table["target"])).to_numpy()[order]
    by_label, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    rank = np.empty(len(order))
    rank[by_label] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return order[np.argsort((rank + 0.5) / counts[labels], kind="stable")]


def _divide_text(tables: dict[str, pa.Table], shares: dict[str, float], most: int, config: RunConfig) -> Division:
    # Published figures cut at an exact character, and so must we where there are few lines to cut between.
    lines = pc.sum(pc.ends_with(tables["train"]["source"], "\n")).as_py() or 0
    exact = config.corpus.kind == "catalogued" or lines < max(100, len(tables["train"]))
    texts: dict[str, Text] = {split: partial(rows_of, table) for split, table in tables.items()}
    texts |= _cut_text(tables["train"], shares, most, exact)
    left_out = 0
    if leaves_out_repeats(config):
        whole = texts["train"]
        repeats = copied_lines(whole(), chain.from_iterable(texts[split]() for split in HELD_OUT))
        _check_enough_is_left(repeats, "line")
        texts["train"] = lambda: compress(whole(), ~repeats)
        left_out = int(repeats.sum())

    def limited(split: str) -> Iterator[Fields]:
        return islice(texts[split](), _limit(split, config))

    held_out = {split: Counter(row for row in limited(split) if row[0].strip()) for split in HELD_OUT}
    shared = set().union(*held_out.values()).intersection(limited("train"))
    counts = {split: sum(held_out[split][row] for row in shared) for split in HELD_OUT}
    return Division({split: batches(limited(split), 1) for split in SPLITS}, counts, left_out)


def _cut_text(table: pa.Table, shares: dict[str, float], most: int, exact: bool) -> dict[str, Text]:
    """Held-out text is the end of the text, so that no split has gaps."""
    ends = np.concatenate([[0], np.cumsum(pc.utf8_length(table["source"]).to_numpy(), dtype=np.int64)])
    parts: dict[str, Text] = {}
    stop = int(ends[-1])
    for split in reversed(shares):
        start = stop - round(shares[split] * ends[-1])
        last_line = int(np.searchsorted(ends, stop))
        if not exact:
            start = int(ends[max(0, min(np.searchsorted(ends, start), last_line - 1))])
        start = max(start, int(ends[max(0, last_line - most)]))
        parts[split] = partial(_characters, table, start, stop)
        stop = start
    return parts | {"train": partial(_characters, table, 0, stop)}


def _characters(table: pa.Table, start: int, stop: int) -> Iterator[Fields]:
    position = 0
    for (line,) in rows_of(table):
        if position >= stop:
            return
        part = line[max(0, start - position) : stop - position]
        if part:
            yield (part,)
        position += len(line)
