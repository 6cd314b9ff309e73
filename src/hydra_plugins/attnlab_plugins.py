"""attnlab's sweeper and local launcher. Hydra finds plugins only here; the work is in attnlab.launch."""

from collections.abc import Sequence
from dataclasses import dataclass

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class LocalLauncherConfig:
    _target_: str = "hydra_plugins.attnlab_plugins.LocalLauncher"
    workers: int | None = None  # None: one a core, or `runs_per_gpu` for each GPU
    runs_per_gpu: int = 1


ConfigStore.instance().store("local", LocalLauncherConfig, group="hydra/launcher", provider="attnlab")
ConfigStore.instance().store(
    "attnlab", {"_target_": "hydra_plugins.attnlab_plugins.PlanningSweeper"}, group="hydra/sweeper", provider="attnlab"
)


class PlanningSweeper(Sweeper):
    """Checks and plans every cell, records the sweep, and gives the launcher only the work that is missing."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from attnlab.config.overrides import from_hydra
        from attnlab.launch.hydra_bridge import sweep

        assert self.config is not None
        sweep(self.context, self.config, from_hydra(arguments))


class LocalLauncher(Launcher):
    def __init__(self, workers: int | None, runs_per_gpu: int) -> None:
        self.options = {"workers": workers, "runs_per_gpu": runs_per_gpu}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context = hydra_context

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from attnlab.config.overrides import from_hydra
        from attnlab.launch.hydra_bridge import launch_for_search

        return launch_for_search(self.context, list(map(from_hydra, job_overrides)), **self.options)
