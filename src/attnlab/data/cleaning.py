"""Which rows are examples, and whether the labels make sense. Every row left out is counted in a note."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from attnlab.config.data import DataConfig
from attnlab.config.schema import RunConfig
from attnlab.data.readers.answers import Unanswerable
from attnlab.data.readers.columns import listing, plain, quote
from attnlab.data.readers.reader import Fields
from attnlab.errors import UserError, counted

# What stands in a test file for a label that is not published. Each is a class like any other if training has it.
WITHHELD = {"-1", "-100", "?", "-", "hidden", "unknown", "unlabeled", "unlabelled", "none", "null", "nan", "n/a"}
WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


class Cleaner:
    def __init__(self, config: RunConfig, notes: list[str]) -> None:
        self.data, self.columns, self.notes = config.data, config.columns, notes
        self.rows_read: dict[str, int] = {}
        self.labels: Counter[str] = Counter()  # of all rows, also those outside data.classes
        self.trained: set[str] | None = None  # the labels of the training split, once they are known

    def examples(self, rows: Iterable[Fields], name: str, held_out: bool) -> Iterator[Fields]:
        """Blank lines are part of a text, and an empty text still has a class. Held-out pairs are never dropped."""
        classes = self.data.classes and {self._label(label) for label in self.data.classes}
        noted: dict[str, list[int]] = defaultdict(list)
        number = 0
        for number, row in enumerate(rows, 1):
            if self.columns.is_stream:
                yield row
            elif not any(row):
                noted["skipped {} with only blanks"].append(number)
            elif not self.columns.labelled:
                is_unanswerable = bool(row[0]) and isinstance(row[1], Unanswerable)
                is_kept = held_out or is_unanswerable or all(row)
                if not all(row):
                    cause = "an empty list of answers" if is_unanswerable else "one side empty"
                    noted[f"{'kept' if is_kept else 'skipped'} {{}} with {cause}"].append(number)
                if is_kept:
                    yield row
            elif not row[1]:
                noted["skipped {} without a label"].append(number)
            elif self._is_withheld(self._label(row[1])):
                noted[f"skipped {{}} whose label is withheld ({self._label(row[1])})"].append(number)
            else:
                label = self._label(row[1])
                self.labels[label] += 1
                if not classes or label in classes:
                    if not row[0]:
                        noted["kept {} with an empty text"].append(number)
                    yield row[0], label
        self.rows_read[name] = number
        if name == "train":
            self.trained = set(self.labels)
        for what, numbers in noted.items():
            self.notes.append(f"{name}: {what.format(counted(len(numbers), 'row'))}, first at example {numbers[0]:,}.")

    def _is_withheld(self, label: str) -> bool:
        return self.trained is not None and label not in self.trained and plain(label) in WITHHELD

    def _label(self, label: str) -> str:
        whole = WHOLE_NUMBER.fullmatch(label)
        if whole:  # pandas writes 1 as 1.0 in a column that has a gap
            return whole[1]
        return plain(label) if self.data.label_case == "merge" else unicodedata.normalize("NFC", label)

    def classes(self) -> list[str]:
        """The sorted labels, once all rows are read."""
        found = sorted(self.labels)
        for label in self.data.classes or ():
            if self._label(label) not in self.labels:
                raise UserError(
                    f"data.classes names {quote(label)}, but no row has that label. The labels are {listing(found)}."
                )
        kept = sorted({self._label(label) for label in self.data.classes or found})
        _check_labels(kept, sum(self.labels[label] for label in kept), self.data)
        rare = [label for label in kept if self.labels[label] == 1]
        if rare:
            self.notes.append(f"These labels have only one row each, so they may be misspelt: {listing(rare)}.")
        if "-1" in kept and {"0", "1", "2"} <= set(kept) and "-2" not in kept:
            self.notes.append(
                "-1 is read as a class. If it means that a row has no label, set data.classes without it."
            )
        return kept


def _check_labels(labels: list[str], rows: int, data: DataConfig) -> None:
    if len(labels) < 2:
        raise UserError(
            f"Classification needs two or more labels, but the labels found are: {listing(labels)}. Check data.target."
        )
    if len(labels) > 0.8 * rows:
        raise UserError(
            f"{rows:,} rows have {len(labels):,} different labels, such as {listing(labels[:3])}, so that column does "
            "not seem to hold classes. Name the right column with data.target, or choose another task."
        )
    spellings = defaultdict(list)
    for label in labels:
        spellings[plain(label)].append(label)
    alike = [group for group in spellings.values() if len(group) > 1]
    if alike and data.label_case is None:
        raise UserError(
            f"The labels {listing(alike[0])} differ only in case or spacing. Add data.label_case=merge to make them "
            "one class, or data.label_case=keep if they are different classes."
        )
