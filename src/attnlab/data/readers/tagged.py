"""One language in the tagged formats of translation campaigns -> its sentences, without the markup.

IWSLT's train.tags and Europarl's sessions have lines of metadata between the sentences. The SGML and XML of IWSLT, WMT
and NIST put each sentence in <seg>. These files are seldom well-formed XML, so no XML parser reads them.
"""

import html
import re
from collections.abc import Iterable, Iterator

from attnlab.data.readers.files import MAX_ROW_CHARACTERS, File, too_long
from attnlab.errors import UserError

OPENING = re.compile(
    r"\s*<((mteval|srcset|refset|tstset|doc|seg)[ >]|(url|talkid|keywords)>.*</\3>|(chapter|speaker) id=)",
    re.IGNORECASE,
)
METADATA = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator|date|chapter)\b[^<>]*>.*"
    r"|(<(\?xml|/?(p|hl|mteval|srcset|refset|tstset|transcript))\b[^<>]*>\s*)+",
    re.IGNORECASE,
)
TRANSCRIPT = re.compile(r"</?transcript>")
DOCUMENT = re.compile(r"<doc\b[^<>]*\bdocid=\"([^\"]*)|<talkid>\s*(\w+)", re.IGNORECASE)
SEGMENT_START = re.compile(r"<seg[ >/]", re.IGNORECASE)
SEGMENT = re.compile(r"<seg\b[^>]*?(?:/>|>(.*?)</seg>)", re.IGNORECASE | re.DOTALL)

Sentence = tuple[str, str]  # the id of its document, if known, and its text


def is_tagged(file: File, head: list[str]) -> bool:
    return file.name.startswith("train.tags.") or any(map(OPENING.match, head))


def read_tagged(file: File, head: list[str], lines: Iterable[str]) -> Iterator[Sentence]:
    has_segments = any(map(SEGMENT_START.search, head))
    document = waiting = ""
    for line in lines:
        found = DOCUMENT.search(line)
        if found:
            document = found[1] or found[2] or ""
        if not has_segments:
            if not METADATA.fullmatch(line.strip()):
                yield document, TRANSCRIPT.sub("", line).strip()
        elif waiting or SEGMENT_START.search(line):
            waiting += line
            end = 0
            for segment in SEGMENT.finditer(waiting):
                text = segment[1] or ""
                if SEGMENT_START.search(text):
                    raise _not_closed(file, text)
                yield document, html.unescape(text).strip().replace("\n", " ")
                end = segment.end()
            waiting = waiting[end:] if SEGMENT_START.search(waiting, end) else ""
            if len(waiting) > MAX_ROW_CHARACTERS:
                raise too_long(f"{file}: a <seg>")
            if waiting.count("\n") > 100:
                break
    if waiting:
        raise _not_closed(file, waiting)


def _not_closed(file: File, text: str) -> UserError:
    return UserError(f"{file} has a <seg> without its </seg>, at {text.strip()[:60]!r}. Correct it, or copy it again.")
