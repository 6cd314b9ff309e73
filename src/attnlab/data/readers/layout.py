"""Which files of a folder or an archive are data, and to which split they belong."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attnlab.config.schema import RunConfig
from attnlab.data.readers.archives import is_archive, open_archive
from attnlab.data.readers.columns import listing
from attnlab.data.readers.files import File, plain_name, size, suffix
from attnlab.data.readers.formats import TABLES, UNREADABLE
from attnlab.data.readers.iwslt import release_split

SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"} | {
    "训练集": "train", "验证集": "validation", "测试集": "test", **{split: split for split in SPLITS}
}  # fmt: skip
WITHOUT_LABEL = ("unsup", "unlabeled", "unlabelled")  # folders that are no class, as in the IMDb reviews
# With the lock files and backups that editors and spreadsheet programs leave beside a file.
HIDDEN = re.compile(r"[.~]|__MACOSX|(desktop\.ini|thumbs\.db|state\.json|.*(~|\.bak|\.tmp|\.xlk))$", re.IGNORECASE)
NEVER_DATA = re.compile(
    r"(.*[-_. ])?read_?me([-_. ].*)?"
    r"|_?(licen[cs]e|about|copying|copyright|citation|changelog|dataset_(info|infos|dict))(\..*)?"
)
# Beside other files these are notes. Alone, they may be the text of a language model.
USUALLY_NOTES = re.compile(
    r"(.*[-_. ])?(notes?|description|documentation|info|metadata|manifest|authors|changes|credits|terms|licen[cs]e"
    r"|checksums?|md5sums?|sha256sums?|sample_?submission|说明)(\.(txt|json))?|sample_?submission\.csv"
    r"|.*\.(md|rst|html?|rtf|tex|bib|cff|names|ids|py|sh|r|ipynb|ya?ml|log|md5|sha256|png|jpe?g|gif|svg)"
)

Layout = dict[str, list[File]]  # a split's files, or its folders, of which each may be a class


def name_parts(name: str) -> list[str]:
    return re.split(r"[-_. ]+", plain_name(name))


def find_splits(path: Path, config: RunConfig, notes: list[str]) -> Layout:
    """Files whose name, or whose folder's name, says train, validation or test. If none does, all are for training."""
    if path.is_file() and not is_archive(path):
        return {"train": [path]}
    unread: list[File] = []

    def data_in(folder: File) -> list[File]:
        data, others = _data_and_notes(_listed(folder), config)
        unread.extend(others)
        return data

    entries = data_in(path if path.is_dir() else open_archive(path))
    while len(entries) == 1 and (is_archive(entries[0]) or entries[0].is_dir()) and not split_of(entries[0].name):
        entries = data_in(entries[0] if entries[0].is_dir() else open_archive(entries[0]))  # it only wraps the rest
    is_release = any(release_split(entry.name) == "train" for entry in entries)  # its train.en is for language models
    named = [release_split(entry.name) if is_release else split_of(entry.name) for entry in entries]
    has_class = any(
        entry.is_dir() and not split and entry.name.lower() not in WITHOUT_LABEL
        for entry, split in zip(entries, named, strict=True)
    )
    if config.columns.labelled and any(named) and has_class and all(map(_may_be_a_class, entries)):
        alike = [entry.name for entry, split in zip(entries, named, strict=True) if split]
        notes.append(
            "These folders are read as classes, not as splits, because other folders beside them do not have the "
            f"name of a split: {listing(alike)}."
        )
        named = [None] * len(entries)  # a class may be called "train"
    layout: Layout = {}
    for entry, split in zip(entries, named, strict=True):
        if split:
            layout.setdefault(split, []).extend(data_in(entry) if entry.is_dir() else [entry])
        elif any(named):
            unread.append(entry)
    if unread:
        notes.append(
            "Not read, because they are notes or do not have the name of a split: "
            f"{listing([entry.name for entry in unread])}."
        )
    layout = layout or {"train": entries}
    return {split: layout[split] for split in SPLITS if layout.get(split)}


def split_of(name: str) -> str | None:
    """The last split in a name such as test_corpus.train.en."""
    return next((SPLIT_NAMES[part] for part in reversed(name_parts(name)) if part in SPLIT_NAMES), None)


def files_in(entries: Iterable[File], archives: bool = True) -> Iterator[File]:
    """The files, with those inside the folders and the archives."""
    for entry in entries:
        if entry.is_dir():
            yield from files_in(_listed(entry), archives)
        elif archives and is_archive(entry):
            yield from files_in(_data_and_notes(_listed(open_archive(entry)), None)[0])
        else:
            yield entry


def _listed(folder: File) -> list[File]:
    entries = sorted(
        (entry for entry in folder.iterdir() if not HIDDEN.match(entry.name)), key=lambda entry: entry.name
    )
    return [entry for entry in entries if not (NEVER_DATA.fullmatch(plain_name(entry.name)) and entry.is_file())]


def _data_and_notes(entries: list[File], config: RunConfig | None) -> tuple[list[File], list[File]]:
    asked = [f".{name}".lower() for name in (config.data.source, config.data.target)] if config else []
    files = [entry for entry in entries if entry.is_file() and suffix(entry) not in asked]
    unreadable = [file for file in files if suffix(file) in UNREADABLE]
    notes = [file for file in files if USUALLY_NOTES.fullmatch(plain_name(file.name))]
    left_out = set(map(str, unreadable + notes))
    data = [entry for entry in entries if str(entry) not in left_out]
    is_text = config is not None and config.columns.is_stream and all(entry.is_file() for entry in data)
    if not data or (is_text and len(notes) > len(data) and sum(map(size, notes)) > sum(map(size, data))):
        return [entry for entry in entries if entry not in unreadable] or entries, unreadable
    return data, unreadable + notes


def _may_be_a_class(entry: File) -> bool:
    if entry.is_file():
        return not split_of(entry.name)
    texts = _listed(entry)
    return len(texts) > 1 and all(text.is_file() and suffix(text) not in TABLES for text in texts)
