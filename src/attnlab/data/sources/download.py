"""Fetching a corpus: from what was downloaded before, else from the network, giving up quickly where there is none."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from attnlab.config.data import Download
from attnlab.data.readers.layout import SPLITS, Layout, split_of
from attnlab.files import checksum, digest, replace_file

log = logging.getLogger("attnlab")
PATIENCE_SECONDS = 4  # for a server's first answer; left alone, the libraries retry for minutes


class Unavailable(Exception):
    """Why no download succeeded, a line a source."""


def fetch(downloads: list[Download], cache: Path) -> tuple[Download, Layout]:
    """The first source that has the whole corpus, and its files on this machine."""
    from huggingface_hub import constants

    if found := downloaded_before([each for each in downloads if each.files], cache):
        return found
    failures, hub_answers = [], True
    for download in downloads:
        place = address(download)
        if download.repo and not hub_answers:
            continue
        try:
            if constants.HF_HUB_OFFLINE:
                raise ConnectionError("not contacted, because HF_HUB_OFFLINE is set")
            if download.repo:
                _knock(download)
            log.info(f"Downloading from {place}")
            return download, _files(download, cache, offline=False)
        except Exception as error:  # the libraries raise dozens of types, and each means "try the next source"
            if download.repo and isinstance(error, ConnectionError):
                hub_answers = False
            failures.append(f"  {place}: {' '.join(str(error).split())[:400] or type(error).__name__}")
    # Offline, `load_dataset` takes its latest download of any revision, so it comes last and never stands in for one.
    unpinned = [each for each in downloads if not each.files and not each.revision]
    if not hub_answers and (found := downloaded_before(unpinned, cache)):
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


def _knock(download: Download) -> None:
    """One request to the Hub, without retries. Raises ConnectionError if nothing answers."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    repo = str(download.repo)
    try:
        if download.files:
            url = hub.hf_hub_url(repo, download.files["train"][0], repo_type="dataset", revision=download.revision)
            hub.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS)
        else:
            hub.HfApi().dataset_info(repo, revision=download.revision, timeout=PATIENCE_SECONDS)
    except HfHubHTTPError:
        raise
    except Exception as error:  # its type depends on the HTTP client that this version of the library uses
        raise ConnectionError(f"no answer ({error})") from error


def _files(download: Download, cache: Path, offline: bool) -> Layout:
    if not download.files:
        return _load_dataset(download, offline)
    paths = {
        split: [_file(download, name, cache, offline) for name in names] for split, names in download.files.items()
    }
    if download.sha256 and checksum(paths["train"][0]) != download.sha256:
        if download.url:
            paths["train"][0].unlink()
        raise ValueError("the file is not the published one: its SHA-256 differs")
    return {split: [*files] for split, files in paths.items()}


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
    import datasets

    # Both ask further hosts, which a mirror does not cover.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    with _offline(offline):
        splits = datasets.load_dataset(download.repo, download.config, revision=download.revision)
    layout: Layout = {}
    for name in sorted(splits, key=lambda name: name not in SPLITS):
        if (split := split_of(name)) and split not in layout:
            layout[split] = [Path(file["filename"]) for file in splits[name].cache_files]
        else:
            log.warning(f"The split {name!r} of {download.repo} is not used.")
    if "train" not in layout:
        raise ValueError(f"it has no training split, only {', '.join(splits)}")
    return layout


@contextmanager
def _offline(offline: bool) -> Iterator[None]:
    """`load_dataset` has no argument for "look in the cache only"."""
    from datasets import config
    from huggingface_hub import constants

    before = config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = offline
    try:
        yield
    finally:
        config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = before
