"""A run's text: read once, kept in the cache as three memory-mapped tables, and shared by every run of a sweep."""

import hashlib
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import FileLock

from attnlab.config.schema import RunConfig
from attnlab.data.readers.layout import SPLITS
from attnlab.data.sources.locate import Splits, read_own_files, source_files
from attnlab.errors import UserError, counted
from attnlab.files import digest, read_json, write_json
from attnlab.messages import invocation
from attnlab.runs.plugins import counting, fingerprints
from attnlab.source.snapshot import code_files

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["SPLITS", "Corpus", "read_examples", "stage_corpus", "stage_text"]

log = logging.getLogger("attnlab")
Result = TypeVar("Result")
MANIFEST = "corpus.json"  # written last: a folder without it is unfinished
# Every other `data.` key is part of the cache key, so a new one cannot be forgotten.
KEYS_AFTER_READING = (
    "tasks", "root", "tokenizer", "tokenizer_file", "vocab_size", "word_pattern", "lowercase", "max_length",
    "max_target_length", "target_language", "mask_rate", "loss_on", "eval_contexts", "bpe_dropout",
)  # fmt: skip
CODE_AFTER_READING = ("data/tokenizer.py", "data/tokens.py", "data/batching.py", "data/bpe_dropout.py")


@dataclass(frozen=True)
class Corpus:
    folder: Path
    rows: dict[str, int]
    fingerprints: dict[str, str]  # of the text as read, whatever the format or path of its files
    overlap: dict[str, int]  # validation and test rows that are also in training
    subset: bool  # smaller than the published corpus
    published_rows: dict[str, int]  # for the chosen languages; empty if unknown
    labels: tuple[str, ...]  # sorted; empty unless the task is classification
    target_language: str | None
    notes: tuple[str, ...]  # what the user should know about how the text was read
    left_out: int = 0  # training rows that repeated validation or test text
    tokenizer: str | None = field(default=None, repr=False)  # from data.tokenizer_file, as it was when it was read

    @property
    def file_digests(self) -> dict[str, str]:
        """Keys that name a file, and what counts for them in a run's id."""
        return {"data.tokenizer_file": digest(self.tokenizer)} if self.tokenizer else {}

    def table(self, split: str) -> "pa.Table":
        """Columns `source` and `target`, and `other_answers` if a row has several.

        For language models only `source`: lines that join to give the text.
        """
        from attnlab.data.store import open_table

        return open_table(self.folder / f"{split}.arrow")


def stage_corpus(config: RunConfig) -> Corpus:
    """All that a new run reads: its text and, if one is supplied, its tokenizer."""
    if config.data.tokenizer_file is None:
        return stage_text(config)
    from attnlab.data.supplied_tokenizer import supplied_tokenizer

    tokenizer = supplied_tokenizer(config)
    return replace(stage_text(config), tokenizer=tokenizer)


def stage_text(config: RunConfig) -> Corpus:
    generated = _users_generated_text(config)
    folder = cache_folder(config.output_dir) / f"corpus-{_cache_key(config, generated)}"

    def build() -> Corpus:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            return _cached(folder) or _build(config, folder, generated)

    corpus = _cached(folder) or again_if_deleted(build)
    return replace(corpus, target_language=config.data.target_language or corpus.target_language)


def cache_folder(output_dir: str) -> Path:
    return Path(output_dir).expanduser().absolute() / "cache"


def cached_corpora(output_dir: str) -> Iterator[Corpus]:
    return filter(None, map(_cached, sorted(cache_folder(output_dir).glob("corpus-*/"))))


def _users_generated_text(config: RunConfig) -> Splits | None:
    """A user's generator may read anything, so only what it yields tells whether the cache is still right."""
    if all(generator.is_builtin for generator in config.parts("data")):
        return None
    from attnlab.data.sources.generated import generated_splits

    return {**generated_splits(config)}


def still_staged(corpus: Corpus, config: RunConfig) -> Corpus:
    """The corpus that a run was planned with, read again if the cache has been deleted since."""
    if _cached(corpus.folder):
        return corpus
    fresh = stage_text(config)
    if fresh.fingerprints != corpus.fingerprints:
        raise UserError(
            "The cache was deleted and the text has changed since this run was planned. Repeat the command."
        )
    return replace(corpus, folder=fresh.folder)


def again_if_deleted(work: Callable[[], Result]) -> Result:
    """The cache may be deleted at any time, even while it is being written."""
    for _ in range(2):
        try:
            return work()
        except (FileNotFoundError, UserError) as error:
            if not isinstance(error.__cause__ or error, FileNotFoundError):
                raise
    return work()


def read_examples(config: RunConfig, labels: tuple[str, ...] = ()) -> "pa.Table":
    """All of `data.path` as one table. The run's column names are used where the file has them."""
    from attnlab.data.cleaning import Cleaner
    from attnlab.data.store import as_table

    notes: list[str] = []
    rows = chain.from_iterable(read_own_files(config, notes, names_are_hints=True).values())
    cleaner = Cleaner(config, notes)
    width = config.columns.width
    cleaner.trained = set(labels) or None
    table = as_table(cleaner.examples(rows, str(config.data.path), held_out=True), width)
    if config.data.classes and cleaner.labels.total() > len(table):
        notes.append(
            f"Left out {counted(cleaner.labels.total() - len(table), 'row')} with a label outside data.classes."
        )
    for note in notes:
        log.info(note)
    has_targets = len(table) if width == 1 else any(table["target"].to_pylist())
    if not has_targets and cleaner.rows_read[str(config.data.path)] and not cleaner.labels:
        raise UserError(
            f"{config.data.path} has no targets to score against: they are empty or withheld. "
            f"`{invocation('predict')} RUN --file FILE` writes the predictions."
        )
    if not len(table):
        raise UserError(f"{config.data.path} has no examples. Check the file, data.source and data.target.")
    return table


def _cache_key(config: RunConfig, generated: Splits | None) -> str:
    settings = {key: value for key, value in asdict(config.data).items() if key not in KEYS_AFTER_READING}
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in source_files(config)]
    code = {name: value for name, value in code_files(("data", "parts")).items() if name not in CODE_AFTER_READING}
    code |= fingerprints(counting(config.parts("data")))
    code["python"] = sys.version if config.corpus.kind == "builtin" else ""  # it ships the text of data=pydoc
    yielded = hashlib.sha256()
    for split, rows in (generated or {}).items():
        for row in rows:
            yielded.update(repr((split, row)).encode())
    entry = asdict(replace(config.corpus, probes=()))
    return digest([asdict(config.columns), settings, entry, files, code, yielded.hexdigest()])


def _sizes(folder: Path) -> list[int]:
    return [(folder / f"{split}.arrow").stat().st_size for split in SPLITS]


def _cached(folder: Path) -> Corpus | None:
    try:
        facts = read_json(folder / MANIFEST)
        return _corpus(folder, facts) if facts.pop("sizes") == _sizes(folder) else None
    except (UserError, OSError):
        return None


def _corpus(folder: Path, facts: dict[str, Any]) -> Corpus:
    fields: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in facts.items()}
    return Corpus(folder, **fields)


def _build(config: RunConfig, folder: Path, generated: Splits | None) -> Corpus:
    from attnlab.data.staging import stage

    shutil.rmtree(folder, ignore_errors=True)
    scratch = folder / "as-read"
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        facts = stage(config, folder, scratch, generated)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError) and error.filename is None:  # a full disk names no file
            raise UserError(f"Cannot prepare the corpus in {folder}: {error}. Check the free space.") from error
        raise
    shutil.rmtree(scratch, ignore_errors=True)
    write_json(folder / MANIFEST, facts | {"sizes": _sizes(folder)})
    return _corpus(folder, facts)
