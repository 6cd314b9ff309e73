"""One job in this process, from its lock to its record."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import torch

from attnlab.config.build import changed
from attnlab.job.job import Job
from attnlab.job.outcome import outcome_recorded
from attnlab.job.recorder import FolderRecorder
from attnlab.job.sharing import Sibling
from attnlab.job.start import claim
from attnlab.job.status import Status
from attnlab.runs.identity import refuse_changes
from attnlab.runs.plugins import activate, loaded_plugins
from attnlab.training.adoption import adopt
from attnlab.training.distributed import ProcessGroup, join_processes
from attnlab.training.interrupts import Interrupts, Stopped
from attnlab.training.loop import Recorder, score, train
from attnlab.training.machine import keep_freed_memory, pick_device
from attnlab.training.setup import build_trainer
from attnlab.training.teardown import trainer_freed
from attnlab.training.trainer import Diverged, Trainer


def execute(job: Job, report: Callable[[Status], None] = lambda status: None) -> None:
    """The outcome is in the run's record. A fault is recorded there too, and raised."""
    if not loaded_plugins():  # a job on a cluster
        activate(job.identity.code.plugins)
    refuse_changes(job.identity, job.folder.parent)
    device = pick_device(job.config.device)
    with Interrupts() as interrupts, suppress(Stopped), join_processes(device) as processes, trainer_freed(processes):
        _execute(job, device, processes, interrupts, report)


def _execute(
    job: Job, device: torch.device, processes: ProcessGroup, interrupts: Interrupts, report: Callable[[Status], None]
) -> None:
    """Under `torchrun` every process comes here, and only the leader touches the run's folder."""
    with ExitStack() as held:
        start = processes.from_leader(claim(job, device, held) if processes.leads else None)
        if start is None:
            return

        job = replace(job, config=changed(job.config, {"train.precision": start.precision}))
        keep_freed_memory()
        held.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(start.threads)

        recorder = Recorder()
        if processes.leads:
            recorder = FolderRecorder(job, start.earlier, device, processes.size, report)
            held.enter_context(outcome_recorded(recorder))
        else:
            held.enter_context(suppress(Diverged))

        new_trainer = partial(
            build_trainer, job.config, job.corpus, device, processes, interrupts, start.tokenizer, start.measured
        )
        if start.sibling and _score_shared(new_trainer(), start.sibling, recorder):
            return
        train(new_trainer(), recorder)


def _score_shared(trainer: Trainer, sibling: Sibling, recorder: Recorder) -> bool:
    """Scores the sibling's weights. False if they do not give its model, so that this run must train its own."""
    processes = trainer.processes
    fits = processes.leads and adopt(trainer, sibling.record, sibling.history, sibling.weights)
    fits = processes.from_leader(fits)
    if fits and isinstance(recorder, FolderRecorder):
        recorder.credit(sibling.record)
        recorder.begin(trainer)
        if sibling.weights is None:
            raise Diverged(sibling.record["error"])
        score(trainer, recorder)
    return bool(fits)
