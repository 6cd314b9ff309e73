"""Which examples belong together, and which training examples give a held-out one away.

Texts are compared without regard to case, spacing and Unicode form. So the splits do not depend on the tokenizer, and
all runs of a sweep have the same test examples.
"""

from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attnlab.data.readers.belonging import Member
from attnlab.data.readers.columns import plain
from attnlab.data.readers.reader import Fields

NONE = 0  # in place of a key
OPENING_WORDS = 128  # with the default data.max_length, a model reads no more than these
SHORTEST_COPY = 50  # characters; shorter lines, such as headings and names, recur in every text
STOCK_SHARE, STOCK_COUNT = 0.05, 3  # an exchange that is more common than both, such as a greeting, is no secret


class Keys:
    """Collects hashes of each example. Equal hashes stand for equal texts."""

    def __init__(self) -> None:
        self.columns = {name: array("q") for name in ("input", "opening", "group", "lines", "exchange")}
        self.earlier, self.ends = array("q"), array("q", [0])

    def watch(self, rows: Iterable[Fields]) -> Iterator[Fields]:
        for row in rows:
            self._add(row[0], row[1])
            yield row

    def _add(self, source: str, target: str) -> None:
        lines = _lines(source)
        text = " ".join(lines)
        # A later turn of a conversation begins with the lines of an earlier turn, and then those of its reply.
        beginnings = [NONE]
        for line in (*lines, *_lines(target)):
            beginnings.append(hash((beginnings[-1], line)))
        self.columns["input"].append(hash(text) if text else NONE)
        self.columns["opening"].append(hash(tuple(text.split(" ", OPENING_WORDS)[:OPENING_WORDS])) if text else NONE)
        self.columns["group"].append(hash(("group", plain(source.group))) if isinstance(source, Member) else NONE)
        self.columns["lines"].append(beginnings[len(lines)])
        self.columns["exchange"].append(beginnings[-1] if text and target else NONE)
        self.earlier.extend(beginnings[1 : len(lines)])
        self.ends.append(len(self.earlier))

    def table(self) -> pa.Table:
        columns = {name: np.array(keys, np.int64) for name, keys in self.columns.items()}
        earlier = pa.LargeListArray.from_arrays(np.array(self.ends, np.int64), np.array(self.earlier, np.int64))
        return pa.table(columns | {"earlier": earlier})


def _lines(text: str) -> list[str]:
    return [line for line in map(plain, text.split("\n")) if line]


def _earlier(keys: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers, and the keys of the lines with which these rows begin."""
    lists = keys["earlier"].combine_chunks()
    return pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists).to_numpy()


def groups(keys: pa.Table) -> np.ndarray:
    """For each row, the number of the first row that it belongs with: an equal input, a conversation or a passage."""
    count = len(keys)
    shared = [_shared(np.arange(count), keys[name].to_numpy()) for name in ("opening", "group")]
    continuing, beginnings = _earlier(keys)
    for name in ("lines", "exchange"):
        whole = keys[name].to_numpy()
        continues = np.isin(beginnings, whole)
        is_continued = np.isin(whole, beginnings)
        rows = np.concatenate([np.flatnonzero(is_continued), continuing[continues]])
        shared.append(_shared(rows, np.concatenate([whole[is_continued], beginnings[continues]])))
    rows, firsts, sharers = np.concatenate(shared, axis=1)
    # What most rows share, such as a greeting, would leave nothing to split. The most common links are then ignored.
    most = count
    while np.any(sharers <= most):
        first_rows = _connected(count, rows[sharers <= most], firsts[sharers <= most])
        sizes = np.bincount(first_rows)
        if np.count_nonzero(sizes) >= 3 and sizes.max() <= count / 2:
            return first_rows
        most //= 2
    return np.arange(count)


def _shared(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """(3, links): a row, another row with the same key, and how many rows have that key."""
    _, first, numbers, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    linked = (counts[numbers] > 1) & (keys != NONE)
    return np.stack([rows[linked], rows[first[numbers[linked]]], counts[numbers[linked]]])


def _connected(count: int, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components  # slow to import

    links = coo_array((np.ones(len(rows), bool), (rows, others)), shape=(count, count))
    components = connected_components(links, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def overlap(train: pa.Table, held_out: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training rows that give a held-out row away, and of the held-out rows that are given away.

    Such a training row has the same input, or is a later turn of the conversation, and so holds the reply.
    """
    inputs, held_inputs = train["input"].to_numpy(), held_out["input"].to_numpy()
    gives_away = np.isin(inputs, held_inputs) & (inputs != NONE)
    is_given_away = np.isin(held_inputs, inputs) & (held_inputs != NONE)

    exchanges, counts = np.unique(train["exchange"].to_numpy(), return_counts=True)
    stock = exchanges[counts > max(STOCK_COUNT, STOCK_SHARE * len(train))]
    held_exchanges = held_out["exchange"].to_numpy()
    rows, beginnings = _earlier(train)
    holds_reply = np.isin(beginnings, np.setdiff1d(held_exchanges, stock))
    gives_away[rows[holds_reply]] = True
    return gives_away, is_given_away | np.isin(held_exchanges, beginnings[holds_reply])


def copied_lines(train: Iterable[Fields], held_out: Iterable[Fields]) -> np.ndarray:
    """A mask of the lines of a continuous text that form a copy of some held-out text."""
    # The pieces of an overlong line have no line break. They are cut anywhere, so they cannot be compared.
    held = {plain(line) for (line,) in held_out if line.endswith("\n")} | {""}
    mask = bytearray()
    for is_held, stretch in groupby((plain(line) for (line,) in train), key=held.__contains__):
        if is_held:
            lines = list(stretch)
            mask.extend([sum(map(len, set(lines))) >= SHORTEST_COPY] * len(lines))
        else:
            mask.extend(False for _ in stretch)
    return np.array(mask, bool)
