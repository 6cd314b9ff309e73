"""Corpora that are not published as splits. These functions make the splits from the downloaded files."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from xml.etree import ElementTree

from attnlab.data.readers.files import File, open_bytes
from attnlab.data.readers.layout import SPLITS
from attnlab.data.readers.reader import Fields
from attnlab.data.readers.volume import with_progress

Splits = dict[str, Iterable[Fields]]

TEI = "{http://www.tei-c.org/ns/1.0}"
PARAGRAPH_CYCLE = 5000
VALIDATION_PARAGRAPHS, TEST_PARAGRAPHS = range(2000, 2020), range(4500, 4520)  # of each cycle
HELD_OUT_STORIES = 10_000  # for test, and as many for validation


def novels(files: list[File]) -> Splits:
    """One paragraph per line. The paragraphs are counted from 0 over all novels."""
    splits: dict[str, list[Fields]] = {split: [] for split in SPLITS}
    for number, paragraph in enumerate(chain.from_iterable(map(_paragraphs, files))):
        if number % PARAGRAPH_CYCLE in VALIDATION_PARAGRAPHS:
            split = "validation"
        elif number % PARAGRAPH_CYCLE in TEST_PARAGRAPHS:
            split = "test"
        else:
            split = "train"
        splits[split].append((f"{paragraph}\n",))
    return {**splits}


def stories(files: list[File]) -> Splits:
    """One story per line. The first stories are for test and the next for validation, as is usual for this file."""
    (file,) = files
    return {
        "train": with_progress(islice(_stories(file), 2 * HELD_OUT_STORIES, None)),
        "validation": islice(_stories(file), HELD_OUT_STORIES, 2 * HELD_OUT_STORIES),
        "test": islice(_stories(file), HELD_OUT_STORIES),
    }


def _paragraphs(file: File) -> Iterator[str]:
    with open_bytes(file) as stream:
        novel = ElementTree.parse(stream)
    for paragraph in novel.iterfind(f".//{TEI}body//{TEI}p"):
        text = _with_single_spaces("".join(paragraph.itertext()))
        if text:
            yield text


def _stories(file: File) -> Iterator[Fields]:
    import pyarrow.parquet as pq

    with open_bytes(file) as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        for batch in parquet.iter_batches(1024, columns=["text"], use_threads=False):
            yield from ((f"{_with_single_spaces(story)}\n",) for story in batch["text"].to_pylist())


def _with_single_spaces(text: str) -> str:
    return " ".join(text.split())


ASSEMBLIES: dict[str, Callable[[list[File]], Splits]] = {"novels": novels, "stories": stories}
