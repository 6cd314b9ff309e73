"""A command that makes one run."""

import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attnlab.config.compose import check_effects
from attnlab.errors import UserError
from attnlab.files import read_json, write_json
from attnlab.job.isolation import list_parameters, train_job, worker_for
from attnlab.job.job import Job, clear_the_way, record_failure
from attnlab.job.plan import Planner
from attnlab.job.status import Status
from attnlab.launch.display import Display
from attnlab.launch.run_summary import summary
from attnlab.messages import ANSWER
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, note_latest
from attnlab.runs.plugins import loaded_plugins
from attnlab.runs.records import RUN, Record, read_record
from attnlab.training.interrupts import Interrupts, Stopped

log = logging.getLogger("attnlab")


def run_single(composer: Composer, overrides: list[str]) -> tuple[Job, Record | None]:
    """The record is None after a dry run, and in all but the first process of `torchrun`."""
    follows = _in_torchrun() and os.environ.get("RANK", "0") != "0"
    if follows:
        log.setLevel(logging.ERROR)
    for_sweeps = [text for text in overrides if text == "seed=auto" or text.startswith(("sweep.", "sweep="))]
    if for_sweeps:
        raise UserError(f"{for_sweeps[0]} is for sweeps. Add -m to the command, or use attnlab.sweep in Python.")
    composed = composer.compose(overrides)
    check_effects([composed])
    job = Planner(composer.flags).plan(composed)

    if follows:
        if not job.config.dry_run:
            _follow(job)
        return job, None
    if job.config.dry_run:
        ANSWER.update(run=None, planned=[{"id": job.folder.name, "state": job.state}])
        _show_parameters(job)
        return job, None

    job = clear_the_way(job)
    try:
        if job.is_done and not _in_torchrun():  # there, the other processes wait to hear that there is no work
            log.info(f"{job.folder.name} has already {job.state}, and is reused. To train it again, add force=true.")
        else:
            run_job(job)
    finally:
        note_latest(job.folder)
    record = read_record(job.folder / RUN) if (job.folder / RUN).exists() else {}
    if record.get("status") not in DONE:
        raise UserError(f"{job.folder.name} was stopped. Repeat the command to continue.")
    ANSWER["run"] = record
    print(summary(job.folder, record))
    return job, record


def run_job(job: Job) -> None:
    """In this process, unless it has loaded a user's code. `torchrun` watches its processes itself."""
    with Display() as display:
        display.begin(job.name)
        show = partial(display.update, job.name)
        if loaded_plugins() and not _in_torchrun():
            _run_in_worker(job, show)
        else:
            from attnlab.job.execute import execute

            execute(job, show)


def objective(record: Record) -> float:
    """The headline validation score, for Hydra's search sweepers. A diverged run scores worst."""
    goal = record["objective"]
    value = record["metrics"]["validation"].get(goal["metric"])
    if value is None:
        return math.inf if goal["direction"] == "min" else -math.inf
    return float(value)


def _run_in_worker(job: Job, show: Callable[[Status], None]) -> None:
    try:
        # A signal takes effect only after the worker has saved the run.
        with Interrupts(), suppress(Stopped), worker_for(job) as worker:
            worker.call(train_job, job, show=show)
    except UserError as error:
        record_failure(job, str(error))
        raise


def _follow(job: Job) -> None:
    from attnlab.job.execute import execute

    execute(job)


def _in_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ


def _show_parameters(job: Job) -> None:
    if loaded_plugins():
        with worker_for(job) as worker:
            print(worker.call(list_parameters, job.config, job.corpus))
    else:
        print(_remembered_parameters(job))
    log.info(f"Dry run of {job.folder.name} ({job.state}): nothing was trained.")


def _remembered_parameters(job: Job) -> str:
    """Building even an empty model takes seconds, because it imports torch."""
    path = job.corpus.folder / f"parameters-{job.identity.group}-{job.identity.code.version}.json"
    with suppress(UserError):
        return str(read_json(path))
    table = list_parameters(job.config, job.corpus)
    with suppress(UserError):  # the folder may be read-only
        write_json(path, table)
    return table
