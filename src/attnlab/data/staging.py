"""Reading a corpus once: its three splits are written to a folder, and the facts about them returned."""

import hashlib
from array import array
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attnlab.config.schema import RunConfig
from attnlab.data.cleaning import WITHHELD, Cleaner
from attnlab.data.readers.columns import listing, plain
from attnlab.data.readers.layout import SPLITS
from attnlab.data.repeats import count_copies, input_numbers, keys_of, noting_groups
from attnlab.data.sources.assembly import Splits
from attnlab.data.sources.locate import needed_splits
from attnlab.data.splits import Division, divide
from attnlab.data.store import rows_of, write_batches, write_rows
from attnlab.data.writing import is_chinese
from attnlab.errors import UserError, counted
from attnlab.messages import invocation

IMPOSSIBLE = 1e-6  # a probability


def stage(config: RunConfig, folder: Path, scratch: Path, generated: Splits | None) -> dict[str, Any]:
    """The fields of a `Corpus`. `generated` is the text if a user's generator has yielded it already."""
    data = config.data
    name = data.path if config.corpus.kind == "file" else data.name
    notes: list[str] = []
    cleaner = Cleaner(config, notes)
    given = {}
    groups = {split: array("q") for split in SPLITS}
    for split, rows in (generated or needed_splits(config, notes)).items():
        earlier = cleaner.labels.copy()
        examples = cleaner.examples(rows, split, held_out=split != "train" and not data.split)
        if not config.columns.is_stream:
            examples = noting_groups(examples, groups[split])
        table = write_rows(scratch / f"{split}.arrow", examples, config.columns.width)
        if split != "train" and cleaner.rows_read[split] and _is_withheld(table, cleaner.labels - earlier, config):
            notes.append(f"The {split} data has no targets, so it cannot be scored and counts as missing.")
            continue
        if not len(table) and not data.classes:
            raise UserError(f"The {split} data of {name} has no examples. Check the file, data.source and data.target.")
        given[split] = table
    labels = cleaner.classes() if config.columns.labelled else []
    keys = {} if config.columns.is_stream else keys_of(given, groups)
    division = divide(given, keys, config, notes)
    tables = {
        split: write_batches(folder / f"{split}.arrow", batches, config.columns.width)
        for split, batches in division.batches.items()
    }
    for split, table in tables.items():
        if not any(all(map(str.strip, row)) for row in rows_of(table)):
            raise UserError(
                f"{name} has no text left for the {split} split. Add more text, or check data.split and the columns. "
                "Rows with the same input count as one, unless you add data.overlap=ignore."
            )

    published = _published_rows(config)
    partial = sum(cleaner.rows_read.values()) < sum(published.values())
    if partial:
        counts = ((split, cleaner.rows_read.get(split, 0), rows) for split, rows in published.items())
        short = ", ".join(f"{read:,} of {rows:,} {split} rows" for split, read, rows in counts if read < rows)
        notes.append(f"Only a subset of {name} is read ({short}): scores cannot be compared with published ones.")
    limited = sum(map(len, tables.values())) + division.left_out < sum(map(len, given.values()))
    if limited:
        notes.append("data.limit_train or data.limit_eval makes this a subset of the corpus.")
    if labels:
        notes += _label_notes(tables, labels)
    if keys:
        notes += _copy_notes(keys, tables["test"])
    notes += _overlap_notes(division, "line" if config.columns.is_stream else "row")
    return {
        "rows": {split: len(table) for split, table in tables.items()},
        "fingerprints": {split: _fingerprint(table) for split, table in tables.items()},
        "overlap": division.overlap,
        "left_out": division.left_out,
        "subset": partial or limited,
        "published_rows": published,
        "labels": labels,
        "target_language": _target_language(tables["train"]) if config.columns.has_target_text else None,
        "notes": notes,
    }


def _label_notes(tables: dict[str, pa.Table], labels: list[str]) -> list[str]:
    notes = []
    found = {split: table["target"].unique().to_pylist() for split, table in tables.items()}
    unseen = sorted(set(labels) - set(found["train"]))
    if unseen:
        notes.append(f"No training row has the label {listing(unseen)}.")
    for split in SPLITS[1:]:
        if len(tables[split]) < 10 or len(found[split]) > 1:
            continue
        share = pc.mean(pc.equal(tables["train"]["target"], found[split][0])).as_py()
        problem = f"{split} row has the label {listing(found[split])}"
        remedy = "If it is one, move the file away, so that the split is taken from the training data."
        if share ** len(tables[split]) < IMPOSSIBLE:
            raise UserError(
                f"Every {problem}, so it seems to be a placeholder for hidden labels. {remedy} If the labels are "
                f"real, do the same, and score the file later with `{invocation('evaluate')} RUN data.path=FILE`."
            )
        notes.append(f"Warning: every {problem}. That may be chance, or a placeholder for hidden labels. {remedy}")
    return notes


def _copy_notes(keys: dict[str, pa.Table], test: pa.Table) -> list[str]:
    """Copies matter once they are in the test split, which then is smaller than it seems."""
    different = len(set(input_numbers(test)))
    if different == len(test):
        return []
    return [
        f"The input is a copy of an earlier one in {count_copies(keys.values()):,} of the "
        f"{sum(map(len, keys.values())):,} rows. The test split has {counted(different, 'different input')} "
        f"in its {len(test):,} rows."
    ]


def _overlap_notes(division: Division, unit: str) -> list[str]:
    notes = []
    if division.left_out:
        notes.append(
            f"Left out {counted(division.left_out, f'training {unit}')} because the validation or test data has the "
            "same text. To keep them, add data.overlap=keep."
        )
    if any(division.overlap.values()):
        notes.append(
            f"The training split also contains {division.overlap['validation']:,} of the validation {unit}s and "
            f"{division.overlap['test']:,} of the test {unit}s."
        )
    return notes


def _is_withheld(table: pa.Table, labels: Counter[str], config: RunConfig) -> bool:
    """Shared tasks publish their test inputs without the targets, or with one placeholder for all.

    `labels` are the split's own, with those that data.classes left out of `table`.
    """
    if config.columns.is_stream:
        return False
    if config.columns.labelled:
        return not len(table) and all(plain(label) in WITHHELD for label in labels)
    return all(len(row) == 2 and row[1] in ("", "-1", "?") for row in rows_of(table))


def _published_rows(config: RunConfig) -> dict[str, int]:
    entry, pair = config.corpus, "-".join(sorted(map(str, (config.data.source, config.data.target))))
    return entry.pair_rows.get(pair, {}) if entry.pair_rows else entry.published_rows


def _fingerprint(table: pa.Table) -> str:
    """Of a text, however it is cut into rows; of pairs, with lengths that keep their borders."""
    digest = hashlib.sha256()
    for row in rows_of(table):
        if len(row) > 1:
            digest.update(b"%d," * len(row) % tuple(map(len, row)))
        digest.update("".join(row).encode())
    return digest.hexdigest()[:16]


def _target_language(table: pa.Table) -> str | None:
    """Other languages are told by their references, when they are scored."""
    return "zh" if is_chinese("\n".join(row[1] for row in islice(rows_of(table), 1000))) else None
