"""Taking hold of a run's folder, and finding where its training starts: from nothing, its own state, or a sibling."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import Timeout

from attnlab.files import digest
from attnlab.job.checkpoints import Checkpoints
from attnlab.job.job import Job
from attnlab.job.resources import usable_cores
from attnlab.job.sharing import Sibling, read_sibling
from attnlab.runs.folder import DONE, inspect_run, lock_for, move_aside
from attnlab.runs.records import TOKENIZER, Record
from attnlab.training.cards import describe_card

log = logging.getLogger("attnlab")

MOST_THREADS = 8  # more do not help models of this size


@dataclass(frozen=True)
class Start:
    """A training that has begun, here or in a sibling, keeps its precision, threads, tokenizer and limits."""

    earlier: Record | None  # this run's own record, if it was stopped
    sibling: Sibling | None
    precision: str
    threads: int
    tokenizer: str | None

    @property
    def measured(self) -> Record | None:
        """The `data` field of that training's record, if it got as far as measuring its limits."""
        begun = self.sibling.record if self.sibling else self.earlier
        return begun["data"] if begun and "length_ratio" in begun["data"] else None


def claim(job: Job, device: torch.device, locks: ExitStack) -> Start | None:
    """None if another process has finished the run by now. The locks are held until `locks` closes."""
    locks.enter_context(_locked(job.folder, job.folder.name))
    state, earlier = inspect_run(job.folder)
    if state in DONE:
        return None
    if state == "damaged" or Checkpoints(job.folder).are_all_damaged():
        log.warning(
            f"{job.folder.name} has missing or damaged files, so it is trained again from the beginning. "
            f"The old folder is now {move_aside(job.folder)}"
        )
        earlier = None

    sibling = _await_sibling(job, locks)
    begun = sibling.record if sibling else earlier
    tokenizer = sibling.tokenizer if sibling else _own_tokenizer(job.folder, earlier)
    return Start(earlier, sibling, _precision(job, begun, device), _threads(job, begun), tokenizer)


def _await_sibling(job: Job, locks: ExitStack) -> Sibling | None:
    """If there is none, this job trains, and its siblings wait for it until `locks` closes."""
    if not job.training:
        return None
    name = job.folder.with_name(f"training-{job.training}")
    if Checkpoints(job.folder).exist:  # it goes on from its own state, and need not wait
        with suppress(Timeout):
            locks.enter_context(lock_for(name).acquire(timeout=0))
        return None
    sibling = read_sibling(job)
    if sibling:
        return sibling
    with ExitStack() as lock:
        lock.enter_context(_locked(name, f"the weights of {job.folder.name}"))
        sibling = read_sibling(job)  # it may have ended during the wait
        if not sibling:
            locks.enter_context(lock.pop_all())
    return sibling


def _precision(job: Job, begun: Record | None, device: torch.device) -> str:
    """On a cluster, `auto` is left for the node that sees the card."""
    if job.config.train.precision != "auto":
        return job.config.train.precision
    if begun and begun["steps"]:
        return str(begun["config"]["train"]["precision"])
    return "bf16" if describe_card(device.index)["bf16"] else "fp16"


def _threads(job: Job, begun: Record | None) -> int:
    """Results repeat bit for bit only at one thread count."""
    if not begun:
        share = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return job.config.threads or max(1, min(MOST_THREADS, share))
    threads = int(begun["environment"]["threads"])
    if job.config.threads not in (None, threads):
        if begun["id"] == job.folder.name:
            reason = "is resumed, so it keeps its earlier"
        else:
            reason = "reuses the training of another run, so it keeps that run's"
        log.warning(f"{job.folder.name} {reason} threads={threads}. To train it from the beginning, add force=true.")
    return threads


def _own_tokenizer(folder: Path, earlier: Record | None) -> str | None:
    """Of a run that has trained with it, if the file is whole."""
    with suppress(OSError, ValueError):
        saved = (folder / TOKENIZER).read_text(encoding="utf-8")
        if earlier and digest(saved) == earlier["data"].get("vocabulary", digest(saved)):
            return saved
    return None


@contextmanager
def _locked(folder: Path, trained: str) -> Iterator[None]:
    lock = lock_for(folder)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info(f"Another process is training {trained}. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
