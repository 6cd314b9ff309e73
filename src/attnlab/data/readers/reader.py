"""The files of a split -> its rows. This chooses the reader for each kind of file."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import PurePath

from attnlab.config.data import Columns, DataConfig
from attnlab.data.readers.aligned import read_aligned, read_text
from attnlab.data.readers.archives import is_archive
from attnlab.data.readers.columns import choose_columns, listing, usual_names
from attnlab.data.readers.files import MAX_ROW_CHARACTERS, File, read_lines, size, suffix, too_long
from attnlab.data.readers.formats import UNREADABLE, WORKBOOKS, is_table
from attnlab.data.readers.iwslt import release_language, release_split
from attnlab.data.readers.layout import WITHOUT_LABEL, files_in, name_parts
from attnlab.data.readers.table import Fields, TableReader
from attnlab.data.readers.volume import check_row_count, with_progress
from attnlab.errors import UserError

__all__ = ["Fields", "Reader"]


class Reader:
    def __init__(self, data: DataConfig, wanted: Columns, notes: list[str], names_are_hints: bool = False) -> None:
        self.data, self.wanted, self.notes = data, wanted, notes
        self.tables = TableReader(data, wanted, notes, names_are_hints)
        self.ends_lines = False  # editors differ in whether a file's last line ends in a line break
        self.files_read: list[File] = []  # those that gave rows, without the notes that were left out

    def rows(self, entries: list[File], read: Callable[[File], Iterable[Fields]] | None = None) -> Iterator[Fields]:
        """`read` replaces the reader of each file that is neither one side of a pair nor the text of a class."""
        return with_progress(self._rows(entries, read))

    def aligned(self, source: File, target: File) -> Iterator[Fields]:
        return with_progress(self._aligned(source, target))

    def _rows(self, entries: list[File], read: Callable[[File], Iterable[Fields]] | None) -> Iterator[Fields]:
        folders = [entry for entry in entries if entry.is_dir()]
        has_table = any(entry.is_file() and is_table(entry) for entry in entries)
        if self.wanted.labelled and len(folders) > has_table and not any(map(is_table, files_in(folders))):
            return self._classes(folders, entries)
        if self.wanted.labelled and len(folders) > 1 and not has_table:
            raise UserError(
                f"{folders[0].parent} has tables in several folders. Give one of them as data.path. "
                "If each folder is a class, it must hold one text file per example."
            )
        if folders and has_table:
            self._leave_out(folders, "they are in the same folder as a table")
            entries = [entry for entry in entries if entry.is_file()]
        top = [entry for entry in entries if entry.is_file() and not is_archive(entry)]
        if not has_table and len(top) > 1 and (not self.wanted.is_stream or self._source_side(top)):
            self._leave_out(
                [entry for entry in entries if entry not in top], "they are in the same folder as aligned files"
            )
            entries = top
        files = list(files_in(entries))
        if files and release_split(files[0].name):
            return self._release(files)
        for file in files:
            if suffix(file) in UNREADABLE:
                raise UserError(f"{file} is in a format that attnlab does not read. Save it as .csv, .xlsx or .txt.")
        files = self._of_one_format(files)
        are_tables = any(map(is_table, files))
        if not are_tables and not self.wanted.is_stream and len(files) > 1:
            return self._pairs(files)
        if not are_tables and len(files) > 1:
            files = self._source_side(files) or files
        if len(files) > 1:
            self.notes.append(f"Joined {listing(_shown(files))}.")
        if read or are_tables or not self.wanted.is_stream:
            check_row_count(files)
            self.files_read += files
            return chain.from_iterable(map(read or self.tables.rows, files))
        return self._text(files)

    def _aligned(self, source: File, target: File) -> Iterator[Fields]:
        for file in (source, target):
            if suffix(file) in (*UNREADABLE, *WORKBOOKS, ".parquet", ".zip"):
                raise UserError(
                    f"{file} is not a text file. "
                    "With data.target_path, give two text files that have one example per line."
                )
        check_row_count([source])
        self.files_read += [source, target]
        return read_aligned(source, target, self.data, self.notes)

    def _text(self, files: list[File]) -> Iterator[Fields]:
        check_row_count(files)
        self.files_read += files
        for file in files:
            lines = read_text(file, self.data, self.notes)
            yield from ((line,) for line in (_ended(lines, file is files[-1]) if self.ends_lines else lines))

    def _classes(self, folders: list[File], entries: list[File]) -> Iterator[Fields]:
        """One folder per class, and one file per text."""
        classes = [folder for folder in folders if folder.name.lower() not in WITHOUT_LABEL]
        self._leave_out([entry for entry in entries if entry not in classes], "they are not the folder of a class")
        for folder in classes:
            for file in files_in([folder]):
                if suffix(file) in UNREADABLE:
                    raise UserError(f"{file} is in a format that attnlab does not read. Save it as .txt, or move it.")
                self.files_read.append(file)
                lines, length = [], 0
                for line in islice(read_lines(file, self.data.encoding), self.data.skip_rows, None):
                    lines.append(line)
                    length += len(line)
                    if length > MAX_ROW_CHARACTERS:
                        raise too_long(str(file))
                yield "".join(lines).strip(), folder.name

    def _release(self, files: list[File]) -> Iterator[Fields]:
        """IWSLT's own files, of which a split may have several for each language."""
        languages = list(dict.fromkeys(release_language(file.name) for file in files))
        keys = ("source", "target")[: self.wanted.width]
        if len(languages) == 1 and self.wanted.is_stream:
            return self._text(files)
        chosen = [getattr(self.data, key) for key in keys]
        if len(languages) == 2:  # naming one of them is enough
            chosen = [name or next((other for other in languages if other not in chosen), None) for name in chosen]
        if not set(chosen) <= set(languages) or self.data.source is self.data.target is None:
            raise UserError(
                f"{files[0].parent} has IWSLT files in {listing(languages)}. Name the languages with data.source and "
                "data.target, or give two files as data.path and data.target_path."
            )
        sides = [[file for file in files if release_language(file.name) == name] for name in chosen]
        if self.wanted.is_stream:
            return self._text(sides[0])
        if len(sides[0]) != len(sides[1]):
            raise UserError(f"{listing([file.name for file in files])} are not pairs. Add the file that is missing.")
        return chain.from_iterable(map(self._aligned, *sides))

    def _of_one_format(self, files: list[File]) -> list[File]:
        tables = [file for file in files if is_table(file)]
        others = [file for file in files if not is_table(file)]
        if tables and others and max(map(size, others)) < max(map(size, tables)):
            self._leave_out(others, "they seem to be notes beside a table")
            files = tables
        if tables and len({suffix(file) for file in files}) > 1:
            names = listing([file.name for file in files])
            raise UserError(f"{names} would form one split, but differ in format. Name one with data.path, or move it.")
        return files

    def _leave_out(self, entries: list[File], reason: str) -> None:
        if entries:
            self.notes.append(f"Not read, because {reason}: {listing([entry.name for entry in entries])}.")

    def _source_side(self, files: list[File]) -> list[File]:
        """For a language model: the files of a parallel corpus that are in the language `data.source`."""
        if not isinstance(self.data.source, str):
            return []
        names = dict(zip(map(str, files), _side_names(files), strict=True))
        for group in _by_folder(files):
            if len(group) > 1:
                names.update(zip(map(str, group), _side_names(group), strict=True))
        return [file for file in files if self.data.source.lower() in names[str(file)].split(".")]

    def _pairs(self, files: list[File]) -> Iterator[Fields]:
        """Each folder holds a pair of aligned files, unless each side has a folder of its own."""
        groups = _by_folder(files)
        if len(groups) == len(files):
            groups = [files]
        alone = [group[0] for group in groups if len(group) == 1]
        if alone:
            raise UserError(
                f"{alone[0]} has no aligned file in its folder. "
                "Add the file with the other side (source or target), or move this one away."
            )
        pairs = [self._sides(group) for group in groups]
        shown = listing(_shown([file for pair in pairs for file in pair.values()]))
        if len({tuple(pair) for pair in pairs}) > 1:
            raise UserError(f"{shown} do not name the same two sides in each folder. Give one folder as data.path.")
        if len(pairs) > 1:
            self.notes.append(f"Joined the pairs of files {shown}.")
        return chain.from_iterable(self._aligned(*pair.values()) for pair in pairs)

    def _sides(self, files: list[File]) -> dict[str, File]:
        """The source's file and the target's, by what differs between their names."""
        if self.wanted.labelled and len(files) > 2 and self.data.source is None:
            raise UserError(
                f"The text files in {files[0].parent} have no labels. Put them into one folder per class, or give a "
                "table of texts and labels as data.path. If they are aligned files, name two of them with "
                "data.source and data.target."
            )
        sides = dict(zip(_side_names(files), files, strict=True))
        if len(sides) < len(files):
            raise UserError(
                f"The names of {listing(_shown(files))} do not show which file is the source and which is the target. "
                "Keep one file for each side, such as corpus.en and corpus.de, or give two files as data.path and "
                "data.target_path."
            )
        for wanted in (self.data.source, self.data.target):  # `en` stands for `src.en`
            alike = [name for name in sides if str(wanted).lower() in name.split(".")]
            if len(alike) == 1:
                sides = {str(wanted) if name in alike else name: file for name, file in sides.items()}
        data = self.tables.fitted(list(sides))
        where = f"The set of aligned files {listing([file.name for file in files])}"
        chosen = choose_columns([dict.fromkeys(sides, "text")], data, self.wanted, where)
        if data.source is None and data.target is None and chosen[0] not in usual_names(self.wanted)[0]:
            raise UserError(
                f"{where} does not say which is the source. Add data.source={chosen[0]} data.target={chosen[1]}, "
                "or the reverse."
            )
        if not set(chosen) <= sides.keys():
            raise UserError(f"{where} cannot be joined with +. Name one file as data.source and one as data.target.")
        return {name: sides[name] for name in chosen}


def _side_names(files: list[File]) -> list[str]:
    """What differs between the names, as in train.en and train.de, acts as a column's name."""
    parts = [name_parts(file.name) for file in files]
    start, end = _shared_start(parts), _shared_start([own[::-1] for own in parts])
    return [".".join(own[start : len(own) - end]) for own in parts]


def _by_folder(files: list[File]) -> list[list[File]]:
    groups: dict[str, list[File]] = {}
    for file in files:
        groups.setdefault(str(file.parent), []).append(file)
    return list(groups.values())


def _shown(files: list[File]) -> list[str]:
    """Their names, with their folders' if those differ."""
    several = len(_by_folder(files)) > 1
    return [f"{PurePath(str(file.parent)).name}/{file.name}" if several else file.name for file in files]


def _shared_start(lists: list[list[str]]) -> int:
    return next((at for at, items in enumerate(zip_longest(*lists)) if len(set(items)) > 1), 0)


def _ended(lines: Iterable[str], is_last_file: bool) -> Iterator[str]:
    """With a line break after the last line. A corpus on one long line, such as text8, keeps its published length."""
    held, in_pieces = None, False
    for line in lines:
        if held is not None:
            in_pieces = not held.endswith("\n")
            yield held
        held = line
    if held is not None:
        yield held if held.endswith("\n") or (in_pieces and is_last_file) else f"{held}\n"
