"""Held-out text that a parent or a teacher was trained on, because it divided the same corpus in another way."""

from dataclasses import replace
from pathlib import PureWindowsPath

from attnlab.config.schema import RunConfig
from attnlab.data.corpus import SPLITS, Corpus, stage_corpus
from attnlab.errors import UserError


def with_leaks(corpus: Corpus, config: RunConfig, earlier: RunConfig, name: str) -> Corpus:
    """The corpus, with those rows in its overlap and its notes. `name` is the key that names the earlier run."""
    if _source(earlier) != _source(config):
        return corpus
    located = replace(earlier.data, root=config.data.root, path=config.data.path, target_path=config.data.target_path)
    try:
        theirs = stage_corpus(replace(config, task=earlier.task, data=located))
    except UserError:  # another file of the same name
        return corpus
    if theirs.fingerprints["train"] == corpus.fingerprints["train"]:
        return corpus
    held_out = {split: _lines(corpus, split) for split in SPLITS[1:]}
    seen = set().union(*_lines(theirs, "train"))
    leaks = {split: sum(row <= seen for row in rows if row) for split, rows in held_out.items()}
    if all(leaks[split] <= corpus.overlap[split] for split in leaks):
        return corpus
    note = (
        f"Warning: the run in {name} was trained on {leaks['validation']:,} validation and {leaks['test']:,} test "
        "texts of this run, so the scores look better than they are. Give both runs the same folder with train, "
        "validation and test files."
    )
    overlap = {split: max(count, corpus.overlap[split]) for split, count in leaks.items()}
    return replace(corpus, overlap=overlap, notes=(*corpus.notes, note))


def _source(config: RunConfig) -> tuple[str, str]:
    return config.data.name, PureWindowsPath(config.data.path or "").name


def _lines(corpus: Corpus, split: str) -> list[set[str]]:
    """Of each input. A language model reads one text as several rows."""
    return [set(map(str.strip, text.splitlines())) - {""} for text in corpus.table(split)["source"].to_pylist()]
