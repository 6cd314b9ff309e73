"""A table in any supported format -> records: a dictionary a row, with the row's number for messages."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from attnlab.config.data import Columns, DataConfig
from attnlab.data.readers.bilingual import read_bilingual
from attnlab.data.readers.delimited import read_delimited
from attnlab.data.readers.files import File, open_bytes, open_text, read_lines, suffix
from attnlab.data.readers.header import Records, name_cells
from attnlab.data.readers.instructions import examples_in
from attnlab.data.readers.spreadsheet import without_markers
from attnlab.data.readers.tagged import is_tagged
from attnlab.data.readers.workbook import read_workbook
from attnlab.errors import UserError

WORKBOOKS = (".xlsx", ".xlsm")
TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", *WORKBOOKS, ".tmx", ".xlf", ".xliff")
UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".rar", ".7z", ".zst")
MAX_JSON_CHARACTERS = 100_000_000  # one JSON document cannot be streamed


def read_records(file: File, data: DataConfig, columns: Columns, notes: list[str]) -> Records:
    kind = suffix(file)
    if file.name.startswith("~$"):
        raise UserError(f"{file} is the lock file that Excel keeps while a workbook is open. Give the workbook itself.")
    if kind in (".parquet", ".arrow"):
        return _examples(_arrow(file), columns)
    if kind in (".xml", ".tmx", ".xlf", ".xliff"):
        _refuse_one_language(file, data)
        return enumerate(read_bilingual(file), 1)
    if kind in (".json", ".jsonl", ".ndjson"):
        items = enumerate(_json(file, data.encoding), 1) if kind == ".json" else _json_lines(file, data.encoding)
        first = list(islice(items, 1))
        items = chain(first, items)
        if not (first and isinstance(first[0][1], list)):
            return _examples(((number, _flat(item)) for number, item in items), columns)
        rows: Any = ((number, item if isinstance(item, list) else [item]) for number, item in items)
    elif kind in WORKBOOKS:
        rows = without_markers(read_workbook(file, data, notes), file, notes)
    else:
        _refuse_one_language(file, data)
        rows = read_delimited(file, data, notes)
        if data.quoted is not False:  # that key says that the text is to be taken as written
            rows = without_markers(rows, file, notes)
    return name_cells(rows, file, data, columns.labelled, notes)


def _refuse_one_language(file: File, data: DataConfig) -> None:
    if not is_table(file) and is_tagged(file, list(islice(read_lines(file, data.encoding), 3))):
        raise UserError(
            f"{file} holds only one language of a translation test set. "
            "Give the file of the other language as data.target_path."
        )


def is_table(file: File) -> bool:
    """XML is a table of sentence pairs, unless it is one language's file of a translation campaign."""
    if suffix(file) != ".xml":
        return suffix(file) in TABLES
    with open_bytes(file) as stream:
        head = stream.read(4096).lower()
    return b"<src " in head or not re.search(rb"<(mteval|srcset|refset|tstset|doc)[ >]", head)


def _examples(records: Records, columns: Columns) -> Records:
    return ((number, example) for number, record in records for example in examples_in(record, columns.is_stream))


def _flat(item: Any) -> dict[str, Any]:
    """Lifts nested fields, as in the Hub's {"translation": {"en": ..., "de": ...}}."""
    if not isinstance(item, dict):
        return {"text": item}
    flat: dict[str, Any] = {}
    for name, value in item.items():
        if not isinstance(value, dict):
            flat[name] = value
        elif isinstance(value.get("text"), list) and "answer" in name.lower():  # SQuAD
            flat[name] = value["text"]
        elif isinstance(value.get("aliases"), list) and "value" in value:  # TriviaQA
            flat[name] = [value["value"], *value["aliases"]]
        elif value.keys() == {"language", "translation"} and isinstance(value["language"], list):
            flat |= zip(value["language"], value["translation"], strict=False)
        else:
            for key, inner in value.items():
                is_taken = key in item or key in flat
                flat[f"{name}.{key}" if is_taken else key] = inner
    return flat


def _json_lines(file: File, encoding: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(file, encoding), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except ValueError as error:
                raise UserError(
                    f"{file}, line {number} is not JSON ({getattr(error, 'msg', error)}). "
                    "Correct it, or name the file .json if its records span several lines."
                ) from error


def _json(file: File, encoding: str) -> Iterator[Any]:
    with open_text(file, encoding) as stream:
        text = stream.read(MAX_JSON_CHARACTERS + 1).removeprefix("\ufeff")
    if len(text) > MAX_JSON_CHARACTERS:
        raise UserError(
            f"{file} is over the limit of {MAX_JSON_CHARACTERS:,} characters for one JSON document. "
            "Save it as JSON Lines (.jsonl), which has no such limit."
        )
    try:
        content = json.loads(text)
    except ValueError as error:
        if getattr(error, "msg", "") == "Extra data":  # JSON Lines under the name .json, as `datasets` writes it
            return (item for _, item in _json_lines(file, encoding))
        raise UserError(f"{file} is not valid JSON ({error}). Correct the file at that position.") from error
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list) and value and type(value[0]) is dict]
        content = lists[0] if len(lists) == 1 else None
    if not isinstance(content, list):
        raise UserError(
            f'{file} does not hold one list of records, such as [{{"text": "...", "label": "..."}}]. '
            'Save one file per split. From pandas, use to_json(orient="records").'
        )
    return iter(content)


def _arrow(file: File) -> Records:
    """Parquet, or the Arrow files in which `datasets` keeps a download."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with open_bytes(file) as stream:
        try:
            if suffix(file) == ".arrow":
                batches = pa.ipc.open_stream(stream)
                schema = batches.schema
            else:
                parquet = pq.ParquetFile(stream, pre_buffer=False)
                batches, schema = parquet.iter_batches(1024, use_threads=False), parquet.schema_arrow
            classes = _class_names(schema)
            for number, item in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
                yield number, _flat(item) | {name: names.get(item[name]) for name, names in classes.items()}
        except (pa.ArrowException, OSError) as error:
            raise UserError(
                f"{file} is damaged, or its format does not match its extension ({error}). Save it again."
            ) from error


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """The Hub stores a class as a number, with the names in the metadata. A withheld label, -1, has no name."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    numbered = [column.name for column in schema if str(column.type).startswith("int")]
    return {name: dict(enumerate(features[name]["names"])) for name in numbered if "names" in features.get(name, {})}
