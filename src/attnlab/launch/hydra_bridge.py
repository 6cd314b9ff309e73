"""What the sweeper and launcher plugins do. They are thin, because Hydra imports every plugin at every start."""

import logging
import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from attnlab.errors import UserError
from attnlab.job.job import Job, clear_the_way
from attnlab.job.plan import Planner
from attnlab.launch.job_queue import JobQueue
from attnlab.launch.pool import Work, run_jobs
from attnlab.launch.single import objective, run_job
from attnlab.launch.slurm import complete_request, is_slurm, remote_device, until_done
from attnlab.launch.sweep import run_sweep
from attnlab.messages import show_messages
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, inspect_run
from attnlab.runs.records import RUN, read_record
from attnlab.workers.faults import describe
from attnlab.workers.server import export_source_path

log = logging.getLogger("attnlab")


@dataclass(frozen=True)
class FrozenJobs:
    """The task function for Hydra's own launchers. It runs the job as it was planned, not as they compose it again."""

    jobs: list[Job]
    deadline: float | None = None

    def __call__(self, _: DictConfig) -> str | None:
        """The cause, if the job fails. Returned, because a launcher stops waiting at the first exception."""
        show_messages()
        if self.deadline is not None and time.time() > self.deadline:
            return None
        try:
            job = self.jobs[HydraConfig.get().job.num]
            until_done(lambda: run_job(job), job.folder)
        except Exception as error:
            return describe(error)
        return None


def sweep(context: HydraContext, config: DictConfig, arguments: list[str]) -> None:
    launcher = config.hydra.launcher
    is_local = launcher._target_.endswith("attnlab_plugins.LocalLauncher")

    def launch(work: Work) -> dict[str, str]:
        if is_local:
            return run_jobs(work, launcher.workers, launcher.runs_per_gpu)
        failures: dict[str, str] = {}
        waiting = JobQueue(work.jobs)
        while waiting and not work.is_late:  # Hydra's launchers take a batch, and return when all of it has ended
            jobs = list(iter(waiting.take, None))
            failures |= _launch_batch(context, config, FrozenJobs(jobs, work.deadline))
            for job in jobs:
                waiting.end(job, inspect_run(job.folder)[0] in DONE)
            waiting.add(work.more(jobs, failures) if work.more else [])
            for row in work.outlook().rows if work.outlook and waiting else []:
                log.info("  ".join(row).strip())
        return failures

    run_sweep(Composer(context.config_loader), arguments, launch, remote_device(launcher))


def _launch_batch(context: HydraContext, config: DictConfig, task: FrozenJobs) -> dict[str, str]:
    export_source_path()
    if is_slurm(config.hydra.launcher):
        config = deepcopy(config)  # the next batch may need another size
        complete_request(config.hydra.launcher, [job.config for job in task.jobs])
    other = Plugins.instance().instantiate_launcher(context, task, config)
    # No overrides: the launcher would compose them again, in a process that lacks the plugins' keys.
    try:
        causes = [result.return_value for result in other.launch([[] for _ in task.jobs], initial_job_idx=0)]
    except Exception as error:  # a job was lost, or the cluster refused; the records say which have finished
        causes = [f"{type(error).__name__}: {error}"] * len(task.jobs)
    return {job.folder.name: cause for job, cause in zip(task.jobs, causes, strict=True) if cause}


def launch_for_search(context: HydraContext, batch: Sequence[Sequence[str]], **options: Any) -> list[JobReturn]:
    """The local launcher under another sweeper, such as Optuna's, which wants each job's objective."""
    composer = Composer(context.config_loader)
    planner = Planner(composer.flags)
    planned = [replace(planner.plan(composer.compose(list(keys))), name=" ".join(keys)) for keys in batch]
    if any(job.config.dry_run for job in planned):
        raise UserError(
            "dry_run=true works only with the default sweeper, because other sweepers need scores to choose their "
            "next runs. Leave out dry_run or hydra/sweeper."
        )
    jobs = {folder: clear_the_way(job) for folder, job in {job.folder: job for job in planned}.items()}
    failures = run_jobs(Work(list(jobs.values())), **options)
    results = []
    for job, overrides in zip(planned, batch, strict=True):
        folder = jobs[job.folder].folder
        result = JobReturn(overrides=overrides, working_dir=str(folder))
        if folder.name in failures:
            result.status, result.return_value = JobStatus.FAILED, UserError(failures[folder.name])
        else:
            result.status, result.return_value = JobStatus.COMPLETED, objective(read_record(folder / RUN))
        results.append(result)
    return results
