"""Where a run's text comes from: a built-in corpus, the user's files, a copy in `data.root`, or a download."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from attnlab.config.data import Download
from attnlab.config.schema import RunConfig
from attnlab.data.readers.archives import open_archive
from attnlab.data.readers.files import File
from attnlab.data.readers.layout import SPLITS, Layout, files_in, find_splits
from attnlab.data.readers.reader import Fields, Reader
from attnlab.data.sources.assembly import ASSEMBLIES, Splits
from attnlab.errors import UserError, suggest
from attnlab.messages import invocation

HUB_HINT = (
    "data.hub_config chooses a configuration. A data set that is a script needs data.revision=refs/convert/parquet.\n"
)


def source_files(config: RunConfig) -> list[Path]:
    """The files on which the text depends; none for a download. Quick, and reads no text."""
    if config.corpus.kind == "builtin":
        return []
    layout = own_files(config, [], opened=False) if config.corpus.kind == "file" else local_copy(config)
    files = (file for entries in layout.values() for file in files_in(entries, archives=False))
    return sorted({(file if isinstance(file, Path) else Path(str(file.root.filename))).absolute() for file in files})


def read_splits(config: RunConfig, notes: list[str]) -> Splits:
    """The splits as published or saved, with a row for every row there, blank or not."""
    if config.corpus.kind == "builtin":
        from attnlab.data.sources.generated import generated_splits

        _check_languages(config)
        return {**generated_splits(config)}
    if config.corpus.kind == "file":
        splits = read_own_files(config, notes)
        if "train" not in splits:
            raise UserError(
                f"{config.data.path} has no training file. "
                "Give the training file a name such as train.csv, or give its path as data.path."
            )
        return splits
    layout = local_copy(config)
    if not layout:
        return read_download(config, notes)
    reader = Reader(config.data, config.columns, notes)
    return {split: reader.rows(files) for split, files in layout.items()}


def needed_splits(config: RunConfig, notes: list[str]) -> Splits:
    """A published text is read only up to `data.limit_train` lines, since the rest can be gigabytes."""
    splits = read_splits(config, notes)
    is_published_text = config.corpus.kind == "catalogued" and config.columns.is_stream
    if is_published_text and len(splits) == len(SPLITS) and not config.data.split:
        splits["train"] = islice(splits["train"], config.data.limit_train)
    return splits


def own_files(config: RunConfig, notes: list[str], opened: bool = True) -> Layout:
    """Unless it is `opened`, an archive is one file."""
    data = config.data
    if data.path is None:
        raise UserError("data=file needs data.path: a file, or a folder with train, validation and test files.")
    path = _existing(data.path, "data.path")
    if data.target_path is None:
        return find_splits(path, config, notes) if opened or path.is_dir() else {"train": [path]}
    target = _existing(data.target_path, "data.target_path")
    if config.columns.is_stream or path.is_dir() or target.is_dir() or path.samefile(target):
        raise UserError(
            "data.path and data.target_path must be two text files, and the task must be one that has targets."
        )
    return {"train": [path, target]}


def read_own_files(config: RunConfig, notes: list[str], names_are_hints: bool = False) -> Splits:
    return _own_splits(config, Reader(config.data, config.columns, notes, names_are_hints))


def own_files_read(config: RunConfig) -> list[File]:
    """Of all that `data.path` holds, the files whose text a run reads. This reads them."""
    reader = Reader(config.data, config.columns, [])
    for rows in _own_splits(config, reader).values():
        deque(rows, maxlen=0)
    return reader.files_read


def _own_splits(config: RunConfig, reader: Reader) -> Splits:
    layout = own_files(config, reader.notes)
    if config.data.target_path:
        return {"train": reader.aligned(*layout["train"])}
    reader.ends_lines = True
    return {split: reader.rows(files) for split, files in layout.items()}


def _existing(name: str, key: str) -> Path:
    path = Path(name).expanduser()
    if not path.exists():
        raise UserError(f"{key}={name} does not exist (looked for {path.absolute()}). Correct the path.")
    return path


def _check_languages(config: RunConfig) -> None:
    data, languages = config.data, config.corpus.languages
    for key, language in (("source", data.source), ("target", data.target)):
        if languages and language not in languages:
            raise UserError(f"{data.name} has no language data.{key}={language}. {suggest(str(language), languages)}")
    if languages and data.source == data.target and not config.columns.is_stream:
        raise UserError(f"data.source and data.target are both {data.source}. Set both to change the direction.")


def data_root(config: RunConfig) -> Path:
    return Path(config.data.root or os.environ.get("ATTNLAB_DATA") or "data").expanduser()


def folder_names(config: RunConfig) -> list[str]:
    """What a corpus's copy in `data.root` may be called. A parallel corpus serves both directions."""
    data = config.data
    if config.corpus.kind == "hub":
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", data.name):
            raise UserError("data=hub needs data.name=ORG/NAME, such as data.name=fancyzhx/ag_news.")
        return ["--".join(filter(None, (data.name, data.hub_config, data.revision))).replace("/", "--")]
    pairs = (data.source, data.target), (data.target, data.source)
    return [(config.corpus.folder or data.name).format(source=source, target=target) for source, target in pairs]


def local_copy(config: RunConfig) -> Layout:
    """Empty if there is no copy with a training split."""
    _check_languages(config)
    root, names = data_root(config), folder_names(config)
    if root.is_file():  # the archive itself
        paths = [root] if any((open_archive(root) / f"{name}/").exists() for name in names) else []
    else:
        paths = [path for name in names for path in (root / name, root / f"{name}.zip") if path.exists()]
    layouts = (find_splits(path, config, []) for path in paths)
    return next((layout for layout in layouts if "train" in layout), {})


def origin(config: RunConfig) -> tuple[bool, str]:
    """Whether a corpus is on this machine, and where it would come from. Asks no server."""
    from attnlab.data.sources.download import address, downloaded_before

    if config.corpus.kind == "builtin":
        return True, "built in"
    layout = local_copy(config)
    if layout:
        return True, f"a copy: {layout['train'][0].parent}"
    downloads = [_for_languages(download, config) for download in config.corpus.downloads]
    named = [download for download in downloads if download.files or download.checksums]
    found = downloaded_before(named, _download_cache(config))
    if found:
        return True, f"downloaded before from {address(found[0])}"
    return False, f"would be downloaded from {address(downloads[0])}" if downloads else "has no copy and no download"


def _download_cache(config: RunConfig) -> Path:
    return Path(config.output_dir).expanduser() / "cache" / "downloads"


def download_files(config: RunConfig) -> tuple[Download, Layout]:
    from attnlab.data.sources.download import Unavailable, fetch

    _check_languages(config)
    data, folder = config.data, data_root(config) / folder_names(config)[0]
    downloads = [_for_languages(download, config) for download in config.corpus.downloads]
    if config.corpus.kind == "hub":
        downloads = [Download(repo=data.name, config=data.hub_config, revision=data.revision)]
    try:
        return fetch(downloads, _download_cache(config))
    except Unavailable as error:
        offline = "data=pydoc" if config.columns.is_stream else "data=grammar"
        hint = HUB_HINT if config.corpus.kind == "hub" else ""
        download = f"{invocation('data')} download {'hub' if hint else data.name}"
        raise UserError(
            f"{data.name} has no training files in {folder}, and cannot be downloaded:\n{error}\n{hint}Put its train, "
            f"validation and test files in that folder. To get them, run `{download}` with your data.* keys on a "
            "machine that has a network. If you already have a copy, set data.root to the folder that contains the "
            "copy's folder. To use a mirror of the Hugging Face Hub, set HF_ENDPOINT to its address.\nThis works "
            f"offline, on a built-in corpus: {invocation('train')} {offline}"
        ) from error


def read_download(config: RunConfig, notes: list[str]) -> Splits:
    data = config.data
    download, layout = download_files(config)
    if download.assembly:
        return ASSEMBLIES[download.assembly](layout["train"])
    first = layout["train"][0]
    if isinstance(first, Path) and first.suffix == ".zip":
        layout = find_splits(first, config, [])
    source, target = (download.columns.get(str(name), name) for name in (data.source, data.target))
    reader = Reader(replace(data, source=source, target=target, encoding="utf-8-sig"), config.columns, notes)
    reader.tables.sparse = download.sparse
    return {split: _restored(reader.rows(files), download) for split, files in layout.items()}


def _for_languages(download: Download, config: RunConfig) -> Download:
    languages = {"source": config.data.source, "target": config.data.target}
    files = {split: tuple(name.format(**languages) for name in names) for split, names in download.files.items()}
    return replace(download, files=files, config=download.config and download.config.format(**languages))


def _restored(rows: Iterator[Fields], download: Download) -> Iterator[Fields]:
    """Undoes what is peculiar to this source, so that every source and the original files give the same run."""
    if download.sparse:
        return (row if all(row) else ("", "") for row in rows)
    if download.pad_lines:
        return ((f" {line.strip()} \n" if line.strip() else " \n",) for (line,) in rows)
    names = {str(number): name for number, name in enumerate(download.label_names)}
    return ((row[0], *(names.get(label, label) for label in row[1:])) for row in rows) if names else rows
