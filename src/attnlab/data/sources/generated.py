"""Corpora that a registered function generates."""

import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from attnlab.config.data import DataConfig
from attnlab.config.schema import RunConfig
from attnlab.data.readers.layout import SPLITS
from attnlab.errors import UserError
from attnlab.registry import register
from attnlab.runs.plugins import explained

# Per split. A generator without an end would fill the memory.
MOST_EXAMPLES, MOST_CHARACTERS = 2_000_000, 200_000_000


def generated_splits(config: RunConfig) -> dict[str, list[tuple[str, ...]]]:
    """A split for which the generator yields nothing is later carved from the training split."""
    splits = {split: generate(config, split) for split in SPLITS}
    return {split: rows for split, rows in splits.items() if rows or split == "train"}


def generate(config: RunConfig, split: str) -> list[tuple[str, ...]]:
    part = config.part("data")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    # So that the examples are the same on every machine, whatever `seed` is.
    random.seed(SPLITS.index(split))
    np.random.seed(SPLITS.index(split))
    try:
        with explained():
            return _rows(part.load()(split, config.data), config, f"{part.file}, line {part.line}: {part}")
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _rows(examples: Any, config: RunConfig, where: str) -> list[tuple[str, ...]]:
    if examples is None:
        return []
    if not isinstance(examples, Iterable) or isinstance(examples, str | bytes | Mapping):
        raise UserError(f"{where} returns {examples!r:.80}. It must yield the examples, or return a list of them.")
    columns = config.columns
    rows: list[tuple[str, ...]] = []
    characters = 0
    for example in examples:
        row = tuple(example) if isinstance(example, tuple | list) else (example,)
        if len(row) != columns.width or not all(isinstance(cell, str | int | np.integer) for cell in row):
            wanted = "one text" if columns.is_stream else "two texts, (source, target)"
            raise UserError(f"{where} yields {row!r:.80}, and task={config.task} needs {wanted} per example.")
        texts = [str(cell) for cell in row]
        characters += sum(map(len, texts))
        if len(rows) == MOST_EXAMPLES or characters > MOST_CHARACTERS:
            raise UserError(
                f"{where} yields more than {MOST_EXAMPLES:,} examples or {MOST_CHARACTERS:,} characters for one "
                "split. Make it end sooner, or save the text in a file and use data=file."
            )
        if columns.is_stream:
            rows.append((texts[0].removesuffix("\n") + "\n",))
        else:
            rows.append(tuple(text.strip() for text in texts))
    return rows


@register("data", "pydoc")
def pydoc(split: str, config: DataConfig) -> Iterator[str]:
    """The language reference that ships with Python."""
    from pydoc_data.topics import topics

    # Topics quote each other whole. Each paragraph once, or the test text would be in training.
    paragraphs = dict.fromkeys(text.strip("\n") for name in sorted(topics) for text in topics[name].split("\n\n"))
    if split == "train":
        yield from (line for text in paragraphs if text for line in f"{text}\n".split("\n"))
