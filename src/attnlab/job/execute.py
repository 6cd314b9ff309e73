"""What surrounds the training of one job: its plugins, its lock, its threads, its log, and recording a failure."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from filelock import Timeout

from attnlab.config.build import changed
from attnlab.errors import UserError, is_out_of_memory
from attnlab.files import digest, remedy
from attnlab.job.adoption import adopt
from attnlab.job.checkpoints import Checkpoints
from attnlab.job.lazy_compiler import lazy_compiler
from attnlab.job.plan import Job
from attnlab.job.recorder import FolderRecorder, routine
from attnlab.job.resources import usable_cores
from attnlab.job.sharing import Sibling, read_sibling
from attnlab.job.status import Status
from attnlab.job.teardown import trainer_freed
from attnlab.messages import warnings_kept
from attnlab.runs.folder import DONE, inspect_run, lock_for, move_aside
from attnlab.runs.plugins import only, users_traceback
from attnlab.runs.records import TOKENIZER, Record
from attnlab.source.snapshot import PACKAGE, code_files, edited_since_import
from attnlab.training.cards import describe_card
from attnlab.training.distributed import ProcessGroup, join_processes
from attnlab.training.interrupts import Interrupts, Stopped
from attnlab.training.loop import Recorder, score, train
from attnlab.training.machine import keep_freed_memory, pick_device
from attnlab.training.setup import build_trainer
from attnlab.training.trainer import Diverged, Trainer

log = logging.getLogger("attnlab")

MOST_THREADS = 8  # more do not help models of this size


def execute(job: Job, report: Callable[[Status], None] = lambda status: None) -> None:
    """The outcome is in the run's record. A fault is recorded there too, and raised."""
    planned, loaded = job.identity.code.files, code_files()
    for name in (each for each in planned | loaded if planned.get(each) != loaded.get(each)):
        raise edited_since_import(PACKAGE / name)
    with only(job.identity.code.plugins), nullcontext() if job.config.train.compile else lazy_compiler():
        device = pick_device(job.config.device)
        with (
            Interrupts() as interrupts,
            suppress(Stopped),
            join_processes(device) as processes,
            trainer_freed(processes),
        ):
            _execute(job, device, processes, interrupts, report)


def _execute(
    job: Job, device: torch.device, processes: ProcessGroup, interrupts: Interrupts, report: Callable[[Status], None]
) -> None:
    with ExitStack() as stack:
        if processes.leads:
            stack.enter_context(_locked(job.folder, job.folder.name))
        state, earlier = processes.from_leader(inspect_run(job.folder) if processes.leads else None)
        if state in DONE:
            return
        if state == "damaged" and processes.leads:
            log.warning(
                f"{job.folder.name} has missing or damaged files, so it is trained again. "
                f"The old folder is now {move_aside(job.folder)}"
            )
        earlier = earlier if state == "unfinished" else None
        sibling = _await_sibling(job, stack) if processes.leads else None
        # The run whose precision, tokenizer and threads must be kept: a sibling that has trained, or this one earlier.
        begun = processes.from_leader(sibling.record if sibling else earlier)
        job = _with_precision(job, begun, device)
        own = sibling.tokenizer if sibling else _own_tokenizer(job.folder, earlier) if processes.leads else None
        tokenizer = processes.from_leader(own)
        keep_freed_memory()
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        share = max(1, min(MOST_THREADS, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))))
        # Results repeat bit for bit only at one thread count, so a resumed run keeps its own.
        threads = begun["environment"]["threads"] if begun else job.config.threads or share
        if job.config.threads not in (None, threads) and processes.leads:
            reason = (
                "reuses the training of another run, so it keeps that run's"
                if sibling
                else "is resumed, so it keeps its earlier"
            )
            log.warning(
                f"{job.folder.name} {reason} threads={threads}. To train it from the beginning, add force=true."
            )
        torch.set_num_threads(threads)
        recorder = Recorder()
        if processes.leads:
            recorder = FolderRecorder(job, earlier, device, processes.size, report)
            stack.enter_context(_logged(job.folder / "train.log"))
            stack.enter_context(warnings_kept(recorder.record["warnings"]))
            stack.enter_context(_outcome_recorded(recorder))
        else:
            stack.enter_context(suppress(Diverged))
        build = partial(build_trainer, job.config, job.corpus, device, processes, interrupts, tokenizer)
        trainer = build()
        is_adopted = processes.from_leader(adopt(trainer, sibling) if sibling else None)
        if not is_adopted:
            train(trainer if is_adopted is None else build(), recorder)
        elif sibling and isinstance(recorder, FolderRecorder):
            _score_shared(trainer, sibling, recorder)


def _await_sibling(job: Job, stack: ExitStack) -> Sibling | None:
    """If there is none, this job trains, and its siblings wait for it until `stack` closes."""
    if not job.training:
        return None
    name = job.folder.with_name(f"training-{job.training}")
    if Checkpoints(job.folder).exist:  # it goes on from its own state, and need not wait
        with suppress(Timeout):
            stack.enter_context(lock_for(name).acquire(timeout=0))
        return None
    if sibling := read_sibling(job):
        return sibling
    with ExitStack() as lock:
        lock.enter_context(_locked(name, f"the weights of {job.folder.name}"))
        if not (sibling := read_sibling(job)):
            stack.enter_context(lock.pop_all())
    return sibling


def _score_shared(trainer: Trainer, sibling: Sibling, recorder: FolderRecorder) -> None:
    recorder.credit(sibling.record)
    recorder.begin(trainer)
    if sibling.weights is None:
        raise Diverged(sibling.record["error"])
    score(trainer, recorder)


def _with_precision(job: Job, earlier: Record | None, device: torch.device) -> Job:
    """On a cluster, `auto` is left for the node that sees the card. A resumed run keeps what it began with."""
    if job.config.train.precision != "auto":
        return job
    precision = earlier["config"]["train"]["precision"] if earlier and earlier["steps"] else None
    precision = precision or ("bf16" if describe_card(device.index)["bf16"] else "fp16")
    return replace(job, config=changed(job.config, {"train.precision": precision}))


def _own_tokenizer(folder: Path, earlier: Record | None) -> str | None:
    """Of a run that has trained with it, if the file is whole."""
    with suppress(OSError, ValueError):
        saved = (folder / TOKENIZER).read_text(encoding="utf-8")
        if earlier and digest(saved) == earlier["data"].get("vocabulary", digest(saved)):
            return saved
    return None


@contextmanager
def _outcome_recorded(recorder: FolderRecorder) -> Iterator[None]:
    try:
        yield
    except Diverged as error:
        recorder.checkpoints.discard()
        recorder.close()
        recorder.write(status="diverged", error=str(error))
    except Stopped:
        if recorder.record["status"] == "running":
            recorder.close(plots=False)
            recorder.write(status="interrupted")
            routine.info(f"Stopped after step {recorder.record['steps']:,}. Repeat the command to continue.")
    except Exception as error:
        log.exception("The run failed.")
        problem = _explained(error, recorder.folder)
        with suppress(UserError, OSError):  # the disk may be full
            recorder.close(plots=False)
            recorder.write(status="failed", error=describe(problem))
        if problem is error:
            raise
        raise problem from error


def _explained(error: Exception, folder: Path) -> Exception:
    if isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error):
        return UserError(
            "Out of memory. Lower the model's size or the batch size. "
            "With a smaller batch, raise train.accumulate to keep the same amount of data per step."
        )
    if not isinstance(error, UserError) and (message := users_traceback(error)):
        return UserError(message)
    if isinstance(error, OSError):
        return UserError(f"Cannot write in {folder}: {error}. {remedy(error)}, then repeat the command.")
    return error


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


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


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """`logging` would print a traceback on a full disk. The run reports that when it writes its own files."""


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    handler = _LogFile(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
