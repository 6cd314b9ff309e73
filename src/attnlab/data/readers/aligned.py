"""Text files with one sentence per line, alone or as the two sides of a parallel corpus."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from attnlab.config.data import DataConfig
from attnlab.data.readers.endings import REMEDY, Endings, find_endings, line_feeds_end_lines
from attnlab.data.readers.files import File, read_lines, suffix
from attnlab.data.readers.tagged import Sentence, is_tagged, read_tagged
from attnlab.errors import UserError, counted

HEAD_LINES = 200  # looked at to recognise markup


def read_sentences(file: File, data: DataConfig, notes: list[str], strict: bool = True) -> Iterator[Sentence]:
    lines = islice(read_lines(file, data.encoding, strict=strict), data.skip_rows, None)
    head = list(islice(lines, HEAD_LINES))
    if not is_tagged(file, head):
        return (("", line.removesuffix("\n")) for line in chain(head, lines))
    notes.append(f"{file.name}: left out the markup.")
    return read_tagged(file, head, chain(head, lines))


def read_text(file: File, data: DataConfig, notes: list[str]) -> Iterator[str]:
    """Lines that join to give a language model's text."""
    lines = islice(read_lines(file, data.encoding, any_length=True), data.skip_rows, None)
    head = list(islice(lines, 3))  # further down, a tag may be what the text is about
    if is_tagged(file, head):
        return (f"{text}\n" for _, text in read_sentences(file, data, notes))
    return chain(head, lines)


def read_aligned(source: File, target: File, data: DataConfig, notes: list[str]) -> Iterator[tuple[str, str]]:
    """Line n of one file answers line n of the other."""
    counts = [0, 0]  # up to each file's last line of text: blank lines at the end do no harm
    endings = [  # in <seg>, a line ending is only a space
        Endings(file) if suffix(file) in (".sgm", ".xml") else find_endings(file, data.encoding)
        for file in (source, target)
    ]
    strict = not line_feeds_end_lines(*endings)
    notes.extend(f"{side.describe(side.inside)}, which is read as text." for side in endings if side.inside and strict)
    sides = read_sentences(source, data, notes, strict), read_sentences(target, data, notes, strict)
    for number, ((ours, left), (theirs, right)) in enumerate(zip_longest(*sides, fillvalue=("", "")), 1):
        if ours and theirs and ours != theirs:
            raise UserError(
                f"{source} and {target} are not aligned: sentence {number:,} is from document {ours} in the first and "
                f"from document {theirs} in the second. Remove the document that differs from both files."
            )
        row = left.strip(), right.strip()
        if row[0]:
            counts[0] = number
        if row[1]:
            counts[1] = number
        yield row
    if counts[0] != counts[1]:
        causes = [side.describe(side.inside or side.ending) for side in endings if side.inside or side.ending]
        raise UserError(
            f"{source} has {counted(counts[0], 'line')} and {target} has {counts[1]:,}, so they are not aligned. Line "
            "n of one file must belong to line n of the other, and each file must use one kind of line ending. "
            "Correct the files, or data.path and data.target_path."
            + (f" {', and '.join(causes)}. {REMEDY}" if causes else "")
        )
