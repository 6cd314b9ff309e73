"""Which examples belong together, and which training examples give a held-out one away.

Texts are compared without regard to case, spacing and Unicode form. So the splits do not depend on the tokenizer, and
all runs of a sweep have the same test examples.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, MutableSequence, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attnlab.data.readers.belonging import Member
from attnlab.data.readers.columns import plain
from attnlab.data.readers.reader import Fields
from attnlab.data.store import rows_of

NONE = 0  # in place of a key
OPENING_WORDS = 128  # with the default data.max_length, a model reads no more than these
SHORTEST_COPY = 50  # characters; shorter lines, such as headings and names, recur in every text
STOCK_SHARE, STOCK_COUNT = 0.05, 3  # an exchange that is more common than both, such as a greeting, is no secret


def noting_groups(rows: Iterable[Fields], noted: MutableSequence[int]) -> Iterator[Fields]:
    """Adds the key of each row's group to `noted`, because a stored table does not keep the groups."""
    for row in rows:
        noted.append(hash(("group", plain(row[0].group))) if isinstance(row[0], Member) else NONE)
        yield row


def keys_of(tables: dict[str, pa.Table], noted_groups: Mapping[str, Sequence[int]]) -> dict[str, pa.Table]:
    """For each split, hashes of each example. Equal hashes stand for equal texts."""
    # Only an input of several lines can be a later turn of a conversation. Most corpora have none.
    has_turns = any("\n" in source for table in tables.values() for source in _sources(table))
    keys = {}
    for split, table in tables.items():
        columns = _input_keys(table) | {"group": np.asarray(noted_groups[split])}
        if has_turns:
            columns |= _turn_keys(table)
        keys[split] = pa.table(columns)
    return keys


def input_numbers(table: pa.Table) -> list[int]:
    """For each row, the number of its input among the different inputs. An empty input is a copy of no other."""
    numbers: dict[str | int, int] = {}
    return [numbers.setdefault(plain(text) or row, len(numbers)) for row, text in enumerate(_sources(table))]


def count_copies(keys: Iterable[pa.Table]) -> int:
    """How many rows have the same input as an earlier row."""
    inputs = np.concatenate([table["input"].to_numpy() for table in keys])
    inputs = inputs[inputs != NONE]
    return len(inputs) - len(np.unique(inputs))


def _sources(table: pa.Table) -> Iterator[str]:
    return (source for (source,) in rows_of(table.select(["source"])))


def _input_keys(table: pa.Table) -> dict[str, Any]:
    inputs = array("q")
    openings = array("q")
    for text in map(plain, _sources(table)):
        opening = text
        if text.count(" ") >= OPENING_WORDS:
            opening = " ".join(text.split(" ", OPENING_WORDS)[:OPENING_WORDS])
        inputs.append(hash(text) if text else NONE)
        openings.append(hash(opening) if text else NONE)
    return {"input": np.asarray(inputs), "opening": np.asarray(openings)}


def _turn_keys(table: pa.Table) -> dict[str, Any]:
    """A later turn of a conversation begins with the lines of an earlier turn, and then those of its reply."""
    columns = {name: array("q") for name in ("lines", "exchange")}
    earlier = array("q")
    ends = array("q", [0])
    for source, target, *_ in rows_of(table):
        lines = _lines(source)
        beginnings = [NONE]
        for line in (*lines, *_lines(target)):
            beginnings.append(hash((beginnings[-1], line)))
        columns["lines"].append(beginnings[len(lines)])
        columns["exchange"].append(beginnings[-1] if lines and target else NONE)
        earlier.extend(beginnings[1 : len(lines)])
        ends.append(len(earlier))
    lists = pa.LargeListArray.from_arrays(np.asarray(ends), np.asarray(earlier))
    return {name: np.asarray(keys) for name, keys in columns.items()} | {"earlier": lists}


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
    if "earlier" in keys.column_names:
        shared += [_continued(keys, name) for name in ("lines", "exchange")]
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


def _continued(keys: pa.Table, name: str) -> np.ndarray:
    """The links between the rows with some key in this column, and the rows that begin with that key."""
    continuing, beginnings = _earlier(keys)
    whole = keys[name].to_numpy()
    continues = np.isin(beginnings, whole)
    is_continued = np.isin(whole, beginnings)
    rows = np.concatenate([np.flatnonzero(is_continued), continuing[continues]])
    return _shared(rows, np.concatenate([whole[is_continued], beginnings[continues]]))


def _shared(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """(3, links): a row, another row with the same key, and how many rows have that key."""
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    linked = _is_among(keys, repeated)
    rows = rows[linked]
    _, first, numbers, counts = np.unique(keys[linked], return_index=True, return_inverse=True, return_counts=True)
    return np.stack([rows, rows[first[numbers]], counts[numbers]])


def _is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Never true for NONE. Arrow hashes `others` alone, where `np.isin` would sort copies of both."""
    return pc.is_in(keys, pa.array(others)).to_numpy(zero_copy_only=False) & (keys != NONE)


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
    gives_away = _is_among(inputs, held_inputs)
    is_given_away = _is_among(held_inputs, inputs[gives_away])
    if "earlier" not in train.column_names:
        return gives_away, is_given_away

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
