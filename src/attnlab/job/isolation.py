"""Work on a job that is done in a worker, so that the user's code cannot end or block the command.

The functions that a worker calls import torch themselves. The process that plans the runs then does not need it.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from attnlab.config.schema import RunConfig
from attnlab.config.size import estimate_parameters
from attnlab.data.corpus import Corpus
from attnlab.job.job import Job
from attnlab.job.status import Status
from attnlab.workers.server import start_server
from attnlab.workers.worker import Worker

HANG_SECONDS = 60  # for one call of the user's code
HANG_SECONDS_PER_PARAMETER = 1e-5  # a large model gets more
REPORT_SECONDS = 0.25
SAMPLED_BATCHES = 50


@dataclass(frozen=True)
class Budget:
    """What a run will spend."""

    steps: int
    epochs: float
    flops: float


def worker_for(job: Job) -> Worker:
    """It has the plugins that count in the job's id, and no others."""
    modules = ["attnlab.job.preload"]
    if job.corpus.labels:
        modules.append("sklearn.metrics")
    patience = HANG_SECONDS + HANG_SECONDS_PER_PARAMETER * estimate_parameters(job.config)
    return Worker(start_server(modules), job.identity.code.plugins, patience if job.config.model.check else None)


def train_job(job: Job, send: Callable[[Status], None]) -> None:
    from attnlab.job.execute import execute

    if job.config.threads:  # one job tokenises while the others wait for its ids, so it may use their cores
        os.environ["RAYON_NUM_THREADS"] = str(job.config.threads * job.concurrent_jobs)
    sent_at = 0.0

    def report(status: Status) -> None:
        nonlocal sent_at
        if time.monotonic() - sent_at > REPORT_SECONDS or status.step == status.total:
            sent_at = time.monotonic()
            send(status)

    execute(job, report)


def check_model(config: RunConfig, corpus: Corpus) -> None:
    from attnlab.training.self_check import check_untrained
    from attnlab.training.setup import prepare_task

    task, splits = prepare_task(config, corpus)
    check_untrained(task, splits["train"], quiet=True)  # the job gives the warnings, and keeps them


def list_parameters(config: RunConfig, corpus: Corpus) -> str:
    from attnlab.model.inspection import parameter_table

    return parameter_table(_empty_model(config, corpus))


def count_parameters(config: RunConfig, corpus: Corpus) -> int:
    return sum(parameter.numel() for parameter in _empty_model(config, corpus).parameters() if parameter.requires_grad)


def count_flops(config: RunConfig, corpus: Corpus) -> int:
    from attnlab.job.flops import flops_per_target

    return flops_per_target(config, corpus)


def count_steps(config: RunConfig, corpus: Corpus) -> int:
    from attnlab.training.epochs import Epochs
    from attnlab.training.setup import prepare_task

    task, splits = prepare_task(config, corpus)
    return Epochs(task, splits["train"]).total_steps()


def measure_budget(config: RunConfig, corpus: Corpus) -> Budget:
    from attnlab.job.flops import training_flops_per_token
    from attnlab.training.epochs import Epochs
    from attnlab.training.setup import prepare_task

    task, splits = prepare_task(config, corpus)
    epochs = Epochs(task, splits["train"])
    steps = epochs.total_steps()
    batches = steps * config.train.accumulate
    tokens = fmean(task.collate(splits["train"], batch, 0).tokens for batch in epochs.batches(0)[:SAMPLED_BATCHES])
    per_token = training_flops_per_token(task, splits["train"]) or 6 * estimate_parameters(config)
    return Budget(steps, config.train.epochs or batches / len(epochs.batches(0)), per_token * tokens * batches)


def _empty_model(config: RunConfig, corpus: Corpus) -> Any:
    import torch

    from attnlab.training.setup import prepare_task

    task = prepare_task(config, corpus)[0]
    with torch.device("meta"):  # shapes without memory
        return task.build_model()
