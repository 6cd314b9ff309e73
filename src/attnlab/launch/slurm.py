"""What a Slurm job asks for, and how it behaves when it is preempted."""

import math
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from omegaconf import DictConfig, read_write

from attnlab.config.schema import RunConfig
from attnlab.config.size import estimate_bytes, estimate_parameters
from attnlab.runs.folder import DONE, inspect_run

LEAST_GB = 8
CUDA_BYTES = 4e9  # of the host's memory, for Python, the data and CUDA's libraries
SIGNAL_SECONDS = 60


def is_slurm(launcher: DictConfig) -> bool:
    return str(launcher._target_).endswith("SlurmLauncher")


def remote_device(launcher: DictConfig) -> str | None:
    """What `device=auto` means in the jobs. None if they run on this machine."""
    if not is_slurm(launcher):
        return None
    asked = _asked(launcher)
    return "cuda" if any("gpu" in name for name in asked) or "gpu" in str(asked.get("gres")) else "cpu"


def complete_request(launcher: DictConfig, configs: Iterable[RunConfig]) -> None:
    """Adds memory and cores unless the user asked for them. Slurm refuses a job that asks in two ways."""
    asked = _asked(launcher)
    on_gpu = remote_device(launcher) == "cuda"
    with read_write(launcher):
        if not asked.keys() & {"mem_gb", "mem", "mem_per_gpu", "mem_per_cpu"}:
            launcher.mem_gb = max(LEAST_GB, *(math.ceil(1.25 * _host_bytes(run, on_gpu) / 2**30) for run in configs))
        if not asked.keys() & {"cpus_per_task", "cpus_per_gpu"}:
            launcher.cpus_per_task = 2


def _asked(launcher: DictConfig) -> dict[str, object]:
    options = {**launcher, **(launcher.get("additional_parameters") or {})}
    given = {str(name).replace("-", "_"): value for name, value in options.items() if value is not None}
    return {name: value for name, value in given.items() if value != 0 or name.startswith("mem")}  # mem=0: all of it


def _host_bytes(config: RunConfig, on_gpu: bool) -> float:
    if not on_gpu or config.device == "cpu":
        return estimate_bytes(config)
    # A resume reads the weights, two moments of the optimizer and the kept weights, beside the newly built model.
    return CUDA_BYTES + 4 * estimate_parameters(config) * (4 + config.train.average_last)


def until_done(run: Callable[[], None], folder: Path) -> None:
    """A Slurm job that ends by itself counts as a success, and is not requeued. So a stopped run stays.

    SIGTERM means a preemption or `scancel`, and only what comes next tells which: SIGUSR2, on which submitit requeues
    the job, or SIGKILL. If neither comes soon, the run goes on.
    """
    run()
    while "SLURM_JOB_ID" in os.environ and "SUBMITIT_EXECUTOR" in os.environ and inspect_run(folder)[0] not in DONE:
        time.sleep(SIGNAL_SECONDS)
        run()
