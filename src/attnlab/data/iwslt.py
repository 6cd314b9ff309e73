"""IWSLT's own release: train.tags files with metadata between the sentences, and XML for the held-out talks."""

import html
import re
from collections.abc import Iterator

from attnlab.config.data import DataConfig
from attnlab.data.files import File, read_lines
from attnlab.errors import UserError

PARTS = {"train": r"train\.tags\.", "validation": r"\.dev2010\.", "test": r"\.tst201[0-5]\."}
SEGMENT = re.compile(r"<seg[^>]*>(.*)</seg>")


def read_release(archive: File, data: DataConfig) -> dict[str, Iterator[tuple[str, ...]]]:
    files = sorted((file for folder in archive.iterdir() if folder.is_dir() for file in folder.iterdir()), key=str)
    return {
        split: _pairs([file for file in files if re.search(part, file.name)], data) for split, part in PARTS.items()
    }


def _pairs(files: list[File], data: DataConfig) -> Iterator[tuple[str, ...]]:
    sources, targets = (
        [text for file in files if file.name.removesuffix(".xml").endswith(f".{language}") for text in _sentences(file)]
        for language in (data.source, data.target)
    )
    if len(sources) != len(targets):
        raise UserError(
            f"{files[0].parent} has {len(sources):,} sentences in {data.source} and {len(targets):,} in {data.target}, "
            "so they are not aligned. Put an aligned copy of the corpus in data.root."
        )
    yield from zip(sources, targets, strict=True)


def _sentences(file: File) -> Iterator[str]:
    for line in map(str.strip, read_lines(file, "utf-8")):
        if segment := SEGMENT.match(line):  # the files are not always well-formed XML
            yield html.unescape(segment[1]).strip()
        elif not line.startswith("<") and not file.name.endswith(".xml"):
            yield line
