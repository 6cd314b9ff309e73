"""Which texts a model was trained on, so that a run which builds on it is not tested on them.

Each run stores a hash of every line of its training text, and of the lines that its parent and its teacher knew.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock

from attnlab.config.schema import RunConfig
from attnlab.data.corpus import SPLITS, Corpus, cached_corpora, stage_text
from attnlab.data.readers.columns import plain
from attnlab.data.store import rows_of
from attnlab.errors import UserError
from attnlab.files import checksum, replacing
from attnlab.runs.origin import StoredModel, find_model
from attnlab.runs.records import TRAINED_ON

HASH = np.dtype("<u8")
CHANCE_SHARE = 0.01  # of the characters; unrelated corpora share a few short lines, such as "Thank you."
LONGEST_HEADING = 25  # characters; in a continuous text, such lines recur


def with_leaks(corpus: Corpus, config: RunConfig, models: dict[str, StoredModel]) -> Corpus:
    """The corpus, with the held-out rows that these models know in its overlap. More than a few are refused."""
    notes = list(corpus.notes)
    known = {}
    for key, model in models.items():
        hashes = trained_on(model, config)
        if hashes is None:
            notes.append(
                f"The run in {key} has no {TRAINED_ON}, and its data is gone or has changed. So attnlab cannot check "
                "whether it was trained on the test texts of this run. To get the check, train that run again."
            )
        elif len(hashes):
            known[key] = hashes
    if not known:
        return replace(corpus, notes=tuple(notes))

    runs = f"run in {' or '.join(known)}"
    own = _hashes(corpus.table("train"))
    overlap = dict(corpus.overlap)
    for split in SPLITS[1:]:
        table = corpus.table(split)
        is_known = known_rows(table, np.concatenate(list(known.values())))
        is_new = is_known & ~known_rows(table, own)  # the others are in the corpus's own overlap already
        if split == "test" and config.data.overlap == "remove" and is_leak(table, is_new):
            raise UserError(
                f"The {runs} was trained on {is_known.sum():,} of the {len(table):,} test rows of this run, so the "
                "scores would look better than they are. Train both runs on the same folder with train, validation "
                "and test files. If you want to test on those rows, add data.overlap=keep."
            )
        overlap[split] += int(is_new.sum())
    if overlap != corpus.overlap:
        notes.append(
            f"With the training text of the {runs}, the model has seen {overlap['validation']:,} of the validation "
            f"rows and {overlap['test']:,} of the test rows."
        )
    return replace(corpus, overlap=overlap, notes=tuple(notes))


def known_rows(table: pa.Table, known: np.ndarray) -> np.ndarray:
    """A mask of the rows whose input has only known lines. A language model reads one input as several lines."""
    hashes = [list(_line_hashes(row[0])) for row in rows_of(table)]
    counts = np.array([len(row) for row in hashes], dtype=np.int64)
    is_unknown = ~np.isin(np.fromiter((line for row in hashes for line in row), HASH), known)
    unknown_lines = np.bincount(np.repeat(np.arange(len(table)), counts)[is_unknown], minlength=len(table))
    return (counts > 0) & (unknown_lines == 0)


def is_leak(table: pa.Table, is_known: np.ndarray) -> bool:
    """Whether more of the rows are known than chance explains."""
    lengths = np.array([len(row[0]) for row in rows_of(table)])
    is_text = table.num_columns == 1
    if is_text and lengths[is_known].sum() < lengths.sum() / 2:
        is_known = is_known & (lengths > LONGEST_HEADING)
    return bool(lengths[is_known].sum() > CHANCE_SHARE * lengths.sum())


def trained_on_file(corpus: Corpus, train: pa.Table, config: RunConfig) -> bytes:
    """The content of a new run's TRAINED_ON. `train` may lack rows of the corpus that repeat held-out tokens."""
    own = _train_hashes(corpus, train) if len(train) == corpus.rows["train"] else _hashes(train)
    return np.unique(np.concatenate([own, *_inherited(config, config)])).tobytes()


def trained_on(model: StoredModel, config: RunConfig) -> np.ndarray | None:
    """None if it cannot be found out. `config` is that of the run which asks."""
    if model.record is None:
        return np.zeros(0, HASH)  # the training text of published weights is not public
    path = model.folder / TRAINED_ON
    if TRAINED_ON in model.record["files"] and path.is_file() and checksum(path) == model.record["files"][TRAINED_ON]:
        return np.fromfile(path, HASH)
    # A format 1 run may lack the file. Its record tells whether a text is the one that it read.
    for corpus in _candidates(model, config):
        if corpus.fingerprints["train"] == model.record["data"]["fingerprints"]["train"]:
            return np.concatenate([_hashes(corpus.table("train")), *_inherited(model.config, config)])
    return None


def _inherited(child: RunConfig, config: RunConfig) -> Iterator[np.ndarray]:
    for reference in filter(None, (child.init_from, child.distill.teacher)):
        # The name in a record must not start a download.
        if child is config or Path(reference).is_dir():
            with suppress(UserError):  # a grandparent may be gone
                known = trained_on(find_model(reference, config.output_dir), config)
                if known is not None:
                    yield known


def _candidates(model: StoredModel, config: RunConfig) -> Iterator[Corpus]:
    """What the caches hold; then the model's data where it was; then this run's data, divided as the model's was."""
    for output_dir in (config.output_dir, str(model.folder.absolute().parent.parent)):
        yield from cached_corpora(output_dir)
    theirs = replace(model.config, output_dir=config.output_dir, corpus=replace(model.config.corpus, downloads=()))
    in_place = replace(theirs.data, root=config.data.root)
    places = [] if theirs.corpus.kind == "hub" else [replace(theirs, data=in_place)]
    if theirs.corpus.kind == config.corpus.kind == "file" or theirs.data.name == config.data.name:
        moved = replace(in_place, path=config.data.path, target_path=config.data.target_path)
        places.append(replace(theirs, data=moved, corpus=config.corpus))
    for place in places:
        with suppress(UserError, OSError):
            yield stage_text(place)


def _train_hashes(corpus: Corpus, train: pa.Table) -> np.ndarray:
    """Kept in the cache, because every run of a sweep needs them."""
    path = corpus.folder / "train-hashes.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    hashes = _hashes(train)
    with suppress(OSError, UserError), FileLock(f"{path}.lock"), replacing(path) as file:  # the cache may be deleted
        np.save(file, hashes)
    return hashes


def _hashes(table: pa.Table) -> np.ndarray:
    """Of the lines of the inputs and of the targets."""
    lines = (line for row in rows_of(table) for text in row for line in _line_hashes(text))
    return np.unique(np.fromiter(lines, HASH))


def _line_hashes(text: str) -> Iterator[int]:
    """A tab ends a line too, as a language model may have read a table as plain text."""
    for line in filter(None, map(plain, re.split(r"[\n\t]", text))):
        yield int.from_bytes(hashlib.blake2b(line.encode(), digest_size=HASH.itemsize).digest())
