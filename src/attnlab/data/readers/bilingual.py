"""XML that holds both languages (TMX, XLIFF and WMT's test sets) -> records with one field per language."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from attnlab.data.readers.answers import References
from attnlab.data.readers.files import File, open_bytes
from attnlab.errors import UserError

LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
FORMATTING = ("bpt", "ept", "it", "ph", "ut")  # hold the codes of the original document, not its text


def read_bilingual(file: File) -> Iterator[dict[str, Any]]:
    found = False
    with open_bytes(file) as stream:
        try:
            for _, element in ElementTree.iterparse(stream):
                element.tag = element.tag.rpartition("}")[2]
                if element.tag in UNITS:
                    for record in UNITS[element.tag](element):
                        found = True
                        yield record
                    element.clear()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise UserError(f"{file} is not well-formed XML in UTF-8 or UTF-16 ({error}). Correct it.") from error
    if not found:
        raise UserError(f"{file} is XML, but not TMX, XLIFF or a WMT test set. Save it as .csv, .xlsx or .jsonl.")


def _text(element: Element | None) -> str:
    if element is None or element.tag in FORMATTING:
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)


def _tmx_unit(unit: Element) -> Iterator[dict[str, Any]]:
    texts = {(side.get(LANGUAGE) or side.get("lang", "")).lower(): _text(side.find("seg")) for side in unit.iter("tuv")}
    short = {language.replace("_", "-").partition("-")[0]: text for language, text in texts.items()}
    yield short if len(short) == len(texts) else texts  # en for en-US, unless en-GB is there too


def _xliff_unit(unit: Element) -> Iterator[dict[str, Any]]:
    if unit.find("source") is not None:
        yield {side: _text(unit.find(side)) for side in ("source", "target")}


def _wmt_document(document: Element) -> Iterator[dict[str, Any]]:
    """Several references in one language become a list. Systems' outputs, in <hyp>, are left out."""
    rows: dict[str | None, dict[str, Any]] = {}
    for side in (*document.findall("src"), *document.findall("ref")):
        for segment in side.iter("seg"):
            row = rows.setdefault(segment.get("id"), {})
            language = side.get("lang", side.tag)
            if side.tag == "ref":
                row[language] = References([*row.get(language, ()), _text(segment)])
            else:
                row[language] = _text(segment)
    yield from rows.values()


UNITS = {"tu": _tmx_unit, "trans-unit": _xliff_unit, "segment": _xliff_unit, "doc": _wmt_document}
