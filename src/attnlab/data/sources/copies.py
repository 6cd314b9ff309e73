"""Writing a corpus out as it was published, in a form that `data.root` reads back."""

import gzip
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attnlab.config.schema import RunConfig
from attnlab.data.readers.answers import OTHER_ANSWERS
from attnlab.data.readers.belonging import Member
from attnlab.data.readers.layout import files_in
from attnlab.data.readers.reader import Fields
from attnlab.data.sources.assembly import Splits
from attnlab.data.sources.locate import (
    data_root,
    download_files,
    folder_names,
    local_copy,
    needed_splits,
    read_download,
    read_splits,
)
from attnlab.errors import UserError
from attnlab.files import digest


def download_copy(config: RunConfig) -> Path:
    """Makes the corpus's folder in `data.root`."""
    if config.corpus.kind in ("builtin", "file"):
        raise UserError(f"data={config.data.name} needs no download.")
    root, names = data_root(config), folder_names(config)
    taken = [root / name for name in names if (root / name).exists()]
    if taken:
        raise UserError(f"{taken[0]} already exists, and was not changed. Move it away, or choose another data.root.")
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root, prefix=".partial-") as scratch:
        _write_copy(config, Path(scratch, names[0]), read_download)
        return Path(scratch, names[0]).rename(root / names[0])


def pack_copy(config: RunConfig, archive: Path | None, whole: bool = True) -> Path:
    """A zip archive of a corpus before any split. Unless it is `whole`, it lacks text that the run never reads."""
    name = folder_names(config)[0]
    archive = archive or Path(f"{name}.zip")
    if archive.suffix.lower() != ".zip" or archive.exists():
        raise UserError(f"{archive} exists, or does not end in .zip. Give --out the name of a new zip archive.")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=archive.parent, prefix=".partial-") as scratch:
        _write_copy(config, Path(scratch, name), read_splits if whole else needed_splits)
        return Path(shutil.make_archive(str(Path(scratch, name)), "zip", scratch, name)).rename(archive)


def _write_copy(config: RunConfig, folder: Path, read: Callable[[RunConfig, list[str]], Splits]) -> None:
    folder.mkdir()
    entry = config.corpus
    if entry.kind == "hub":  # kept whole, since another run may want other columns
        copied = {} if read is read_download else local_copy(config)
        for split, files in (copied or download_files(config)[1]).items():
            for number, file in enumerate(files_in(files)):
                name = f"{split}-{number:05}.{file.name.partition('.')[2]}"
                with file.open("rb") as original, (folder / name).open("wb") as copy:
                    shutil.copyfileobj(original, copy)
    else:
        _write_splits(read(config, []), config, folder)
    facts = {"Title": entry.title, "Source": entry.url, "Licence": entry.licence, "Citation": entry.citation}
    about = "".join(f"{key}: {value}\n" for key, value in facts.items() if value)
    (folder / "README.txt").write_text(about, encoding="utf-8")


def _write_splits(splits: Splits, config: RunConfig, folder: Path) -> None:
    is_text, data = config.columns.is_stream, config.data
    names = ("text", "label") if config.columns.labelled else ("source", "target")
    if config.corpus.kind == "catalogued":
        names = str(data.source), str(data.target)
    for split, rows in splits.items():
        path = folder / f"{split}.{'txt' if is_text else 'jsonl'}.gz"
        with gzip.open(path, "wt", compresslevel=3, encoding="utf-8", newline="") as file:
            for row in rows:
                file.write(row[0] if is_text else json.dumps(_record(names, row), ensure_ascii=False) + "\n")


def _record(names: tuple[str, str], row: Fields) -> dict[str, Any]:
    """The further right answers and the row's passage, if there are any, go in fields of their own."""
    record: dict[str, Any] = dict(zip(names, row, strict=False))
    if row[2:]:
        record[OTHER_ANSWERS] = row[2:]
    if isinstance(row[0], Member):
        record["passage_id"] = digest(row[0].group)
    return record
