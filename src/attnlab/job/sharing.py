"""Siblings are runs that differ only in `decode.` keys. The first one trains, and the others score its weights."""

import glob
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.job.job import Job
from attnlab.runs.folder import DONE
from attnlab.runs.identity import training_id
from attnlab.runs.records import METRICS, RUN, TOKENIZER, WEIGHTS, Record, read_history, read_record


@dataclass(frozen=True)
class Sibling:
    """What its training left behind. It is all in memory, so its folder may be deleted at any time."""

    record: Record
    history: list[dict[str, Any]]
    tokenizer: str
    weights: bytes | None  # None if it diverged


def trained_siblings(jobs: list[Job]) -> Iterator[tuple[Job, Path, Record]]:
    """Those that have finished or diverged, with the same code. `force=true` leaves only this command's own."""
    ended = cache(_ended_runs)  # each record is read once, however many jobs there are
    for job in jobs:
        if not job.training:
            continue
        code = job.identity.code
        prefix = job.identity.stem.rpartition("-")[0]
        for folder, record in ended(job.folder.parent, prefix, code.version).get(job.training, ()):
            if folder != job.folder and record["started"] >= job.forced_at and not code.differences(record["code"]):
                yield job, folder, record


def read_sibling(job: Job) -> Sibling | None:
    """The first one whose files are whole."""
    for _, folder, record in trained_siblings([job]):
        with suppress(UserError, OSError, KeyError, ValueError):
            names = (TOKENIZER, METRICS, WEIGHTS) if record["status"] == "finished" else ()
            files = {name: (folder / name).read_bytes() for name in names}
            tokenizer = (folder / TOKENIZER).read_bytes().decode()
            is_whole = all(hashlib.sha256(each).hexdigest() == record["files"][name] for name, each in files.items())
            if is_whole and digest(tokenizer) == record["data"]["vocabulary"]:
                return Sibling(record, read_history(folder), tokenizer, files.get(WEIGHTS))
    return None


def _ended_runs(runs: Path, prefix: str, version: str) -> dict[str | None, list[tuple[Path, Record]]]:
    """Those whose ids start and end like this, by their training's id."""
    found: dict[str | None, list[tuple[Path, Record]]] = {}
    for path in sorted(runs.glob(f"{glob.escape(prefix)}-*{version}/{RUN}")):
        with suppress(UserError, KeyError, TypeError):
            record = read_record(path)
            if record["status"] in DONE and record["started"] and not record["code"]["mixed"]:
                id = training_id(record["settings"], record["data"]["fingerprints"], record["config"]["seed"], version)
                found.setdefault(id, []).append((path.parent, record))
    return found
