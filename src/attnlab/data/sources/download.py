"""Fetching a corpus: from what was downloaded before, else from the network, giving up quickly where there is none."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from attnlab.config.data import Download
from attnlab.data.readers.layout import SPLITS, Layout, split_of
from attnlab.data.sources.converted import files_by_split, is_converted
from attnlab.errors import UserError
from attnlab.files import NO_ROOM, checksum, digest, read_json, replace_file, write_json

log = logging.getLogger("attnlab")
PATIENCE_SECONDS = 4  # for a server's first answer; left alone, the libraries retry for minutes


class Unavailable(Exception):
    """Why no download succeeded, a line a source."""


def fetch(downloads: list[Download], cache: Path) -> tuple[Download, Layout]:
    """The first source that has the whole corpus, and its files on this machine."""
    from huggingface_hub import constants

    found = downloaded_before([download for download in downloads if _named_files(download)], cache)
    if found:
        return found
    failures = []
    hub_answers = True
    for download in downloads:
        place = address(download)
        if download.repo and not hub_answers:
            continue
        try:
            if constants.HF_HUB_OFFLINE:
                raise ConnectionError("not contacted, because HF_HUB_OFFLINE is set")
            if download.repo:
                _knock(download, cache)
            log.info(f"Downloading from {place}")
            return download, _files(download, cache, offline=False)
        except Exception as error:  # the libraries raise dozens of types, and most mean "try the next source"
            if isinstance(error, UserError) or getattr(error, "errno", None) in NO_ROOM:
                raise
            if download.repo and isinstance(error, ConnectionError):
                hub_answers = False
            failures.append(f"  {place}: {' '.join(str(error).split())[:400] or type(error).__name__}")
    if not hub_answers:
        found = downloaded_before([download for download in downloads if not _named_files(download)], cache)
    if found:
        return found
    raise Unavailable("\n".join(failures))


def address(download: Download) -> str:
    from huggingface_hub import constants

    return download.url or f"{constants.ENDPOINT}/datasets/{download.repo}"


def downloaded_before(downloads: list[Download], cache: Path) -> tuple[Download, Layout] | None:
    for download in downloads:
        with suppress(OSError, ValueError):
            return download, _files(download, cache, offline=True)
    return None


def published_checksums(download: Download) -> dict[str, str]:
    """The SHA-256 of each file that has a known one, by its name."""
    if download.checksums:
        lines = (Path(__file__).parent / download.checksums).read_text(encoding="utf-8").splitlines()
        return {name: sha256 for sha256, name in map(str.split, lines)}
    return {download.files["train"][0]: download.sha256} if download.sha256 else {}


def _named_files(download: Download) -> dict[str, tuple[str, ...]]:
    """By split. Empty if the Hub must be asked which files there are."""
    return {"train": tuple(published_checksums(download))} if download.checksums else download.files


def _knock(download: Download, cache: Path) -> None:
    """One request to the Hub, without retries. Raises ConnectionError if nothing answers."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    repo, files = str(download.repo), _named_files(download)
    try:
        if files:
            url = hub.hf_hub_url(repo, files["train"][0], repo_type="dataset", revision=download.revision)
            hub.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS)
            return
        info = hub.HfApi().dataset_info(repo, revision=download.revision, timeout=PATIENCE_SECONDS)
    except HfHubHTTPError:
        raise
    except Exception as error:  # its type depends on the HTTP client that this version of the library uses
        raise ConnectionError(f"no answer ({error})") from error
    if download.revision:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{_listing(download, cache)}.lock"):
            write_json(_listing(download, cache), [file.rfilename for file in info.siblings or ()])


def _listing(download: Download, cache: Path) -> Path:
    """Where the names of a revision's files are kept, so that they are also known offline."""
    return cache / f"files-{digest([download.repo, download.revision])}.json"


def _files(download: Download, cache: Path, offline: bool) -> Layout:
    files, listing = _named_files(download), _listing(download, cache)
    if files:
        return {split: [_checked_file(download, name, cache, offline) for name in files[split]] for split in files}
    names = read_json(listing) if listing.exists() else []
    if not is_converted(download, names):
        return _load_dataset(download, offline)
    shards = files_by_split(download, names)
    layout: Layout = {}
    for split, name in _usable_splits(download, shards).items():
        if name.startswith("partial-"):
            log.warning(f"The Hub's Parquet copy of {download.repo} has only the first part of the {split} split.")
        layout[split] = [_file(download, shard, cache, offline) for shard in shards[name]]
    return layout


def _checked_file(download: Download, name: str, cache: Path, offline: bool) -> Path:
    path, published = _file(download, name, cache, offline), published_checksums(download).get(name)
    if published and checksum(path) != published:
        if download.url:
            path.unlink()
        raise ValueError(f"{name} is not the published file: its SHA-256 differs")
    return path


def _file(download: Download, name: str, cache: Path, offline: bool) -> Path:
    if download.repo:
        from huggingface_hub import hf_hub_download

        options = {"repo_type": "dataset", "revision": download.revision}
        return Path(hf_hub_download(download.repo, name, local_files_only=offline, **options))  # type: ignore[call-overload]
    path = cache / digest(download.url) / name
    if not path.exists():
        if offline:
            raise FileNotFoundError(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        with FileLock(f"{partial}.lock"), urlopen(f"{download.url}/{name}", timeout=PATIENCE_SECONDS) as response:
            with partial.open("wb") as file:
                shutil.copyfileobj(response, file)
            if response.length:  # bytes that were announced and did not come
                raise HTTPException(f"the connection ended in the middle of {name}")
            replace_file(partial, path)
    return path


def _load_dataset(download: Download, offline: bool) -> Layout:
    """For data sets whose file names we do not know."""
    if offline and download.revision:  # `load_dataset` would take its latest download, of any revision
        raise FileNotFoundError(download.revision)
    import datasets

    with _library_settings(offline):
        splits = datasets.load_dataset(download.repo, download.config, revision=download.revision)
    return {
        split: [Path(file["filename"]) for file in splits[name].cache_files]
        for split, name in _usable_splits(download, splits).items()
    }


def _usable_splits(download: Download, names: Iterable[str]) -> dict[str, str]:
    """The Hub's name for each of our splits."""
    chosen: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name not in SPLITS):
        split = split_of(name)
        if split and split not in chosen:
            chosen[split] = name
        else:
            log.warning(f"The split {name!r} of {download.repo} is not used.")
    if "train" not in chosen:
        raise ValueError(f"it has no training split, only {', '.join(names)}")
    return chosen


@contextmanager
def _library_settings(offline: bool) -> Iterator[None]:
    """`load_dataset` has no arguments for these. They are put back, since the user's program may use the library."""
    from datasets import config
    from huggingface_hub import constants

    wanted = {
        (config, "HF_HUB_OFFLINE"): offline,
        (constants, "HF_HUB_OFFLINE"): offline,
        # Both ask further hosts, which a mirror does not cover.
        (config, "HF_UPDATE_DOWNLOAD_COUNTS"): False,
        (config, "USE_PARQUET_EXPORT"): False,
    }
    before = {setting: getattr(*setting) for setting in wanted}
    try:
        for (module, name), value in wanted.items():
            setattr(module, name, value)
        yield
    finally:
        for (module, name), value in before.items():
            setattr(module, name, value)
