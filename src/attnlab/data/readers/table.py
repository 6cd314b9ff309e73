"""The records of a table -> rows: which fields are read, and what text they stand for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from attnlab.config.data import Columns, DataConfig
from attnlab.data.readers.answers import (
    OTHER_ANSWERS,
    References,
    Unanswerable,
    answers_in,
    has_written_lists,
    may_list_answers,
    written_list,
)
from attnlab.data.readers.belonging import as_member
from attnlab.data.readers.columns import (
    JOINT,
    RESPONSES,
    ROW_NUMBERS,
    SAMPLE_ROWS,
    cell_text,
    choose_columns,
    choose_input,
    find_column,
    listing,
    plain,
    quote,
    usual_names,
)
from attnlab.data.readers.files import MAX_ROW_CHARACTERS, File, refusing_deep_nesting, too_long
from attnlab.data.readers.formats import read_records
from attnlab.data.readers.header import Records
from attnlab.data.readers.instructions import (
    QUESTIONS,
    SYSTEM,
    Record,
    adds_to_instruction,
    instruction_fields,
    with_instruction,
)
from attnlab.errors import UserError

Fields = tuple[str, ...]  # (line,) for language modelling, else (source, target, further right answers...)


class TableReader:
    """Remembers the columns of the first table, so that later ones are read alike whatever their order."""

    def __init__(self, data: DataConfig, wanted: Columns, notes: list[str], names_are_hints: bool = False) -> None:
        self.data, self.wanted, self.notes = data, wanted, notes
        self.names_are_hints = names_are_hints  # data.source and data.target were meant for another corpus
        self.columns: list[str] = []
        self.is_input: dict[str, bool] = {}  # for the columns beside an instruction
        self.sparse = False  # most rows lack the columns, so the first ones cannot confirm their names

    def rows(self, file: File) -> Iterator[Fields]:
        with refusing_deep_nesting(file):
            yield from self._rows(file)

    def inputs(self, file: File) -> Iterator[str]:
        """The source alone, from a table that need not have targets."""
        with refusing_deep_nesting(file):
            yield from self._inputs(file)

    def _rows(self, file: File) -> Iterator[Fields]:
        sample, records = self._records(file)
        if not sample:
            return
        source, *target = self._columns(sample, file)
        if not target:
            for number, record in records:
                text = _text(record, source, file, number)
                yield from ((f"{line}\n",) for line in text.removesuffix("\n").split("\n"))
            return
        several = may_list_answers(target[0], self.wanted)
        is_written = several and has_written_lists([record.get(target[0]) for record in sample])
        for number, record in records:
            if is_written:
                record[target[0]] = written_list(record.get(target[0]))
            text = as_member(_text(record, source, file, number).strip(), record)
            yield text, *_targets(record, target[0], several, file, number)

    def _inputs(self, file: File) -> Iterator[str]:
        sample, records = self._records(file)
        if not sample:
            return
        names = _names(sample)
        data = self.fitted(names)
        is_named = len(names) == 1 or usual_names(self.wanted)[0] & set(map(plain, names))
        if self.names_are_hints and isinstance(data.source, int) and is_named:  # it counted another file's columns
            data = replace(data, source=None)
        source = choose_input(sample, data, self.wanted, str(file))
        self.notes.append(f"{file.name}: took column {quote(source)} as data.source.")
        if data.source is None:
            self._check_unread(sample, [source], file)
        yield from (_text(record, source, file, number).strip() for number, record in records)

    def fitted(self, names: list[str]) -> DataConfig:
        """The settings, less the hints that name no column here."""
        source, target = (
            None if self.names_are_hints and isinstance(name, str) and not find_column(names, name) else name
            for name in (self.data.source, self.data.target)
        )
        return replace(self.data, source=source, target=target)

    def _records(self, file: File) -> tuple[list[Record], Records]:
        """The first records, and all of them."""
        records = read_records(file, self.data, self.wanted, self.notes)
        sample = list(islice(records, SAMPLE_ROWS))
        first = [record for _, record in sample]
        names = _names(first)
        is_free = not self.wanted.is_stream and self.fitted(names).source is None
        fields = self._fields(first, file) if is_free else []
        if fields:
            if isinstance(self.data.target, int):  # joining changes the columns' numbers
                self.data = replace(self.data, target=find_column(names, self.data.target) or self.data.target)
            joined = [name for field in fields for name in names if plain(name) == field]
            if len(joined) > 1:
                self.notes.append(f"{file.name}: joined {listing(joined)} into one instruction.")
            records = _instructions(chain(sample, records), fields, file)
            sample = list(islice(records, SAMPLE_ROWS))
        return [record for _, record in sample], chain(sample, records)

    def _fields(self, sample: list[Record], file: File) -> list[str]:
        """Those that are joined into one instruction."""
        names = _names(sample)
        if self.data.target is not None:
            target = find_column(names, self.data.target)
            if plain(target or "") == "instruction":
                return []
            names = [name for name in names if name != target]
        usual = {*usual_names(self.wanted)[0], *QUESTIONS}
        usual = (usual | {f"{name}s" for name in usual}) - {"instruction", "input", "context"}
        beside = [name for name in map(plain, names) if name in usual] if "instruction" in map(plain, names) else []
        for name in beside:
            if name not in self.is_input:
                self.is_input[name] = adds_to_instruction(sample, name)
                if not self.is_input[name]:
                    self.notes.append(
                        f"{file.name}: {quote(name)} is not read, because it repeats the instruction or rarely "
                        "changes. To read it, name it in data.source."
                    )
        fields = instruction_fields(names, [name for name in beside if self.is_input[name]])
        return [field for field in fields if field in map(plain, names) or field not in map(plain, _names(sample))]

    def _check_unread(self, sample: list[Record], chosen: list[str], file: File) -> None:
        """Where the source was not named, another column may be the input, or a part of it."""
        unread = [name for name in _names(sample) if name not in chosen]
        for name in unread:
            if plain(name) in ("context", "passage", *SYSTEM):
                both = f"{name}+{chosen[0]}" if plain(name) in SYSTEM else f"{chosen[0]}+{name}"
                self.notes.append(f"{quote(name)} is not read. To read it, add data.source={both}.")

        def varies(name: str) -> bool:
            return len({str(record.get(name)) for record in sample}) > 1

        if chosen[0] == "instruction" and len(sample) > 2 and not varies(chosen[0]):
            no_inputs = {*ROW_NUMBERS, *RESPONSES, *usual_names(self.wanted)[-1], plain(str(self.data.target))}
            others = [name for name in unread if plain(name) not in no_inputs and varies(name)]
            if others:
                raise UserError(
                    f"The rows of {file} have the same instruction, so the input seems to be in another column: "
                    f"{listing(others)}. Name it, as in data.source=instruction+{others[0]}."
                )

    def _columns(self, sample: list[Record], file: File) -> list[str]:
        if self.sparse:
            return [str(self.data.source), str(self.data.target)]
        names = _names(sample)
        known = list(filter(None, (find_column(names, wanted) for wanted in self.columns)))
        if known and len(known) == len(self.columns):
            return known
        both_have_names = self.columns and not self.columns[0].isdigit() and not all(map(str.isdigit, names))
        if both_have_names:
            raise UserError(
                f"{file} has the columns {listing(names)}, but the earlier files were read from "
                f"{listing(self.columns)}. Give it the same column names. If it has no targets, move it away: a "
                "missing split is taken from the training data."
            )
        data = self.fitted(names)
        self.columns = choose_columns(sample, data, self.wanted, str(file))
        roles = dict(zip(("source", "target"), self.columns, strict=False))
        if any(getattr(data, key) is None for key in roles):
            chosen = " and ".join(f"{quote(name)} as data.{key}" for key, name in roles.items())
            self.notes.append(f"{file.name}: took column {chosen}.")
        if data.source is None and not self.wanted.is_stream:
            self._check_unread(sample, self.columns, file)
        return self.columns


def _names(sample: list[Record]) -> list[str]:
    return list(dict.fromkeys(name for record in sample for name in record))


def _instructions(records: Records, fields: list[str], file: File) -> Records:
    for number, record in records:
        try:
            joined = with_instruction(record, fields)
        except TypeError as error:
            raise _not_text(file, number, "the instruction", error) from error
        yield number, joined | {"instruction": as_member(joined["instruction"], record)}


def _value(record: Record, name: str) -> Any:
    if name in record:
        return record[name]
    # Hand-written JSON may spell a key in another case in some records, or leave out one part of a+b.
    found = find_column(list(record), name)
    if found in record:
        return record[found]
    if "+" not in name:
        return None
    parts = [cell_text(_value(record, part)).strip() for part in name.split("+")]
    return JOINT.join(filter(None, parts))


def _text(record: Record, name: str, file: File, number: int) -> str:
    try:
        text = cell_text(_value(record, name))
    except TypeError as error:
        raise _not_text(file, number, quote(name), error) from error
    if len(text) > MAX_ROW_CHARACTERS:
        raise too_long(f"{file}, row {number}")
    return text


def _targets(record: Record, name: str, several: bool, file: File, number: int) -> list[str]:
    value = record.get(name)
    if isinstance(record.get(OTHER_ANSWERS), list):
        value = References([value, *record[OTHER_ANSWERS]])
    if not isinstance(value, list) or not (several or len(value) < 2 or isinstance(value, References)):
        return [_text(record, name, file, number).strip()]
    try:
        answers = answers_in(value)
    except TypeError as error:
        raise _not_text(file, number, quote(name), error) from error
    if sum(map(len, answers)) > MAX_ROW_CHARACTERS:
        raise too_long(f"{file}, row {number}")
    return answers or [Unanswerable() if several and not value else ""]


def _not_text(file: File, number: int, name: str, error: TypeError) -> UserError:
    return UserError(
        f"{file}, row {number}: {name} holds a {error}, not one text. Choose other columns with data.source and "
        "data.target. If it lists several right outputs, call it `references`."
    )
