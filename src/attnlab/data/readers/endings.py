"""Line endings of a second kind in a parallel corpus. Taking one for what it is not shifts every later pair."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

from attnlab.data.readers.files import MAX_ROW_CHARACTERS, File, line_ending, open_text
from attnlab.errors import UserError

NAMES = {"\r": "a bare carriage return (CR)", "\n": "a bare line feed (LF)", "\r\n": "a Windows line ending (CRLF)"}
REMEDY = "Replace it with the file's usual line ending if it ends a line, or with a space if it does not."

Strays = list[tuple[int, str]]  # the number of a line, and the ending in it


@dataclass
class Endings:
    """Where a file has another ending than its usual one."""

    file: File
    inside: Strays = field(default_factory=list)  # read as text
    doubtful: Strays = field(default_factory=list)  # those of `inside` after which a new line could begin
    ending: Strays = field(default_factory=list)  # read as the end of a line

    def describe(self, strays: Strays) -> str:
        number, kind = strays[0]
        more = f" (and {len(strays) - 1:,} more after it)" if strays[1:] else ""
        return f"{self.file} has {NAMES[kind]} in line {number:,}{more}"


def find_endings(file: File, encoding: str) -> Endings:
    found = Endings(file)
    with open_text(file, encoding, newline="") as text:
        if not any("\r" in block for block in iter(partial(text.read, MAX_ROW_CHARACTERS), "")):
            return found
    with open_text(file, encoding, newline="") as text:
        own = line_ending(text)
    ends: dict[str, array[int]] = defaultdict(lambda: array("L"))
    number, indented = 1, 0
    with open_text(file, encoding, newline="") as text:
        pieces = iter(partial(text.readline, MAX_ROW_CHARACTERS + 2), "")
        for piece, following in pairwise(chain(pieces, [""])):
            kind = "\r\n" if piece.endswith("\r\n") else piece[-1]
            if kind not in NAMES or not following:
                continue
            if own == "\r" or kind in (own, "\r\n"):
                ends[kind].append(number)
                number += 1
                if following[0] == " ":
                    indented += 1
            elif piece.strip() and following.strip():
                found.inside.append((number, kind))
                if following[0] != " ":
                    found.doubtful.append((number, kind))
    if 2 * indented > number:  # here a space does not show that the line goes on
        found.doubtful = found.inside
    for kind in sorted(ends, key=lambda kind: len(ends[kind]))[:-1]:
        found.ending = sorted(found.ending + [(number, kind) for number in ends[kind]])
    return found


def line_feeds_end_lines(source: Endings, target: Endings) -> bool:
    """Whether both files have their bare line feeds at the same places, so that these end lines.

    Refuses files that would have equally many lines under two readings, which pair the lines differently.
    """
    feeds = [[stray for stray in side.doubtful if stray[1] == "\n"] for side in (source, target)]
    for ours, theirs in ((source.doubtful, target.doubtful), (source.ending, target.ending), feeds):
        both_fit = len(ours) == len(theirs) or ours is feeds[0]
        if ours and theirs and both_fit and [number for number, _ in ours] != [number for number, _ in theirs]:
            raise UserError(
                f"{source.describe(ours)}, and {target.describe(theirs)}. Each of these could end a line or be part "
                f"of the text, and a wrong guess would pair the wrong lines. {REMEDY}"
            )
    return bool(feeds[0]) and feeds[0] == feeds[1] == source.inside == target.inside
