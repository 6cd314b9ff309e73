"""A corpus as token ids: flat arrays plus offsets, made once, kept on disk and memory-mapped."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock

from attnlab.config.data import Columns, DataConfig
from attnlab.config.schema import RunConfig
from attnlab.data.corpus import SPLITS, Corpus, again_if_deleted, still_staged
from attnlab.data.splits import HELD_OUT, LEAST_SHARE_LEFT, is_users_data
from attnlab.data.store import release_pages
from attnlab.data.tokenizer import Tokenizer, learn_tokenizer
from attnlab.data.word_cache import WordCache
from attnlab.errors import UserError, counted
from attnlab.files import digest, write_atomically
from attnlab.runs.plugins import counting, fingerprints
from attnlab.source.snapshot import code_files

log = logging.getLogger("attnlab")
TOKENIZER = "tokenizer.json"
CHUNK_BYTES = 2**20
MOST_BPE_ROWS = 250_000  # evenly spaced; more rows hardly change the merges

Encode = Callable[[Sequence[str]], list[list[int]]]


@dataclass(frozen=True)
class Rows:
    """Row i is ids[offsets[i] : offsets[i + 1]]."""

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Rows":
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def filter(self, keep: np.ndarray) -> "Rows":
        return Rows(self.ids[np.repeat(keep, self.lengths)], np.concatenate([[0], np.cumsum(self.lengths[keep])]))

    def take(self, indices: np.ndarray, limit: int | None = None) -> list[list[int]]:
        starts, ends = self.offsets[indices], self.offsets[indices + 1]
        if limit is not None:
            ends = np.minimum(ends, starts + limit)
        return [self.ids[start:end].tolist() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


@dataclass(frozen=True)
class Split:
    texts: pa.Table
    source: Rows
    target: Rows | None  # None where the target is a label, or there is none
    name: str | None = None  # train, validation or test; None for a file that is only scored
    overlap: int = 0  # rows whose input, as the model reads it, is that of a training row


def encode_split(texts: pa.Table, tokenizer: Tokenizer, columns: Columns) -> Split:
    """In memory, for a file that is only scored."""
    encode = _encoder(tokenizer, columns)
    rows = {column: Rows.of(encode(texts[column].to_pylist())) for column in _text_columns(columns)}
    return Split(texts, rows["source"], rows.get("target"))


def load_tokens(
    corpus: Corpus, config: RunConfig, given: Tokenizer | None = None
) -> tuple[Tokenizer, dict[str, Split]]:
    """With an earlier model's tokenizer if `given`. Else with the supplied one, or one learnt from `train`."""
    if given is None and corpus.tokenizer:
        given = Tokenizer(corpus.tokenizer)
    tokenizer, splits = again_if_deleted(lambda: _load_tokens(still_staged(corpus, config), config, given))
    if is_users_data(config) and not config.columns.is_stream:
        splits = _kept_apart(splits, tokenizer, config)
    return tokenizer, splits


def token_counts(corpus: Corpus, splits: dict[str, Split]) -> dict[str, Any]:
    """The corpus's counts for a run's record, as they are once the inputs are compared as tokens too."""
    rows = {name: len(split.texts) for name, split in splits.items()}
    return {
        "rows": rows,
        "left_out": corpus.left_out + corpus.rows["train"] - rows["train"],
        "overlap": {name: max(corpus.overlap[name], splits[name].overlap) for name in HELD_OUT},
    }


def loses_text(split: Split, tokenizer: Tokenizer, data: DataConfig) -> bool:
    """Such as unknown words, case or spacing. A language model is not asked to predict what its tokens leave out."""
    if tokenizer.lowercases or data.tokenizer == "word" or np.any(split.source.ids == tokenizer.unknown):
        return True
    if tokenizer.is_ours and not data.tokenizer_file:
        return False
    return not all(map(tokenizer.keeps, _chunks(split.texts["source"])))


def _kept_apart(splits: dict[str, Split], tokenizer: Tokenizer, config: RunConfig) -> dict[str, Split]:
    """Different texts can be one input once they are tokenised and cut. The held-out splits stay as they are."""
    inputs = {name: _input_hashes(split.source, config.data.max_length, tokenizer) for name, split in splits.items()}
    if config.data.overlap != "remove":
        counts = {name: np.isin(inputs[name][inputs[name] != 0], inputs["train"]).sum() for name in HELD_OUT}
        return splits | {name: replace(splits[name], overlap=int(count)) for name, count in counts.items()}
    repeats = np.isin(inputs["train"], np.concatenate([inputs[name] for name in HELD_OUT])) & (inputs["train"] != 0)
    if not repeats.any():
        return splits
    cause = (
        f"{repeats.sum():,} of {counted(len(repeats), 'training row')} have the same tokens as a validation or test "
        f"input, as far as the model reads them (data.max_length={config.data.max_length})."
    )
    if repeats.mean() > 1 - LEAST_SHARE_LEFT:
        raise UserError(f"{cause} Raise data.max_length, or remove the text with which all inputs begin.")
    log.info(f"{cause} They are left out. To keep them, add data.overlap=keep.")
    train, keep = splits["train"], ~repeats
    target = train.target.filter(keep) if train.target else None
    return splits | {"train": Split(train.texts.filter(keep), train.source.filter(keep), target, "train")}


def _input_hashes(rows: Rows, max_length: int, tokenizer: Tokenizer) -> np.ndarray:
    """0 for an input that is empty or has unknown tokens, which different texts share."""
    hashes = np.zeros(len(rows.offsets) - 1, np.int64)
    for number, (start, end) in enumerate(pairwise(rows.offsets)):
        ids = rows.ids[start : min(end, start + max_length)].tolist()
        if ids and tokenizer.unknown not in ids:
            hashes[number] = hash(tuple(ids))
    return hashes


def _load_tokens(corpus: Corpus, config: RunConfig, given: Tokenizer | None) -> tuple[Tokenizer, dict[str, Split]]:
    data = config.data
    columns = _text_columns(config.columns)
    recipe = given.saved if given else [data.tokenizer, data.vocab_size, data.word_pattern, data.lowercase]
    folder = corpus.folder / f"tokens-{digest([recipe, code_files(('data',)), fingerprints(counting([]))])}"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        names = [f"{split}-{column}.{kind}" for split in SPLITS for column in columns for kind in ("ids", "offsets")]
        if not all((folder / name).exists() for name in (*names, TOKENIZER)):
            train = corpus.table("train")
            every = -(-len(train) // MOST_BPE_ROWS) if data.tokenizer == "bpe" else 1
            texts = (chunk[::every] for column in columns for chunk in _chunks(train[column]))
            tokenizer = given or learn_tokenizer(texts, data, config.columns)
            encode = _encoder(tokenizer, config.columns)
            if given is None and data.tokenizer == "bpe":  # another tokenizer's tokens may span words
                encode = WordCache(encode)
            for split in SPLITS:
                for column in columns:
                    _write_rows(folder / f"{split}-{column}", corpus.table(split)[column], encode)
            write_atomically(folder / TOKENIZER, tokenizer.saved.encode())  # last: it marks the folder as whole
    splits = {}
    for split in SPLITS:
        rows = {column: _map_rows(folder / f"{split}-{column}") for column in columns}
        splits[split] = Split(corpus.table(split), rows["source"], rows.get("target"), split)
    return Tokenizer((folder / TOKENIZER).read_text(encoding="utf-8")), splits


def _encoder(tokenizer: Tokenizer, columns: Columns) -> Encode:
    return tokenizer.encode_lines if columns.is_stream else tokenizer.encode


def _text_columns(columns: Columns) -> tuple[str, ...]:
    return ("source", "target") if columns.has_target_text else ("source",)


def _chunks(column: pa.ChunkedArray) -> Iterator[list[str]]:
    rows = max(1, CHUNK_BYTES * len(column) // max(1, column.nbytes))
    for start in range(0, len(column), rows):
        yield column.slice(start, rows).to_pylist()
        release_pages()


def _write_rows(stem: Path, column: pa.ChunkedArray, encode: Encode) -> None:
    lengths = [np.zeros(1, np.int64)]
    with stem.with_suffix(".ids").open("wb") as file:
        for texts in _chunks(column):
            rows = Rows.of(encode(texts))
            file.write(rows.ids.tobytes())
            lengths.append(rows.lengths)
        file.flush()
        os.fsync(file.fileno())
    write_atomically(stem.with_suffix(".offsets"), np.concatenate(lengths).cumsum(dtype=np.int64).tobytes())


def _map_rows(stem: Path) -> Rows:
    offsets = np.asarray(np.memmap(stem.with_suffix(".offsets"), np.int64, "r"))
    ids = np.memmap(stem.with_suffix(".ids"), np.int32, "r") if offsets[-1] else np.zeros(0, np.int32)
    return Rows(np.asarray(ids), offsets)
