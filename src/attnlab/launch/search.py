"""Makes Hydra's Optuna sweeper search in the objective's direction. Left alone it minimises, even BLEU."""

from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write

from attnlab.config.data import VOCABULARY_KEYS
from attnlab.config.overrides import parse
from attnlab.config.schema import RunConfig
from attnlab.errors import PastHydra, UserError
from attnlab.generated import unused_name
from attnlab.messages import ANSWER
from attnlab.runs.stored_run import PER_TOKEN

RESULTS = "optimization_results.yaml"
# These decide the task, and so the objective. Any value of another key will do to find it.
TASK_KEYS = ("task", "data", "model", "model.architecture")


class SearchSetup(Callback):
    """Hydra calls this before it builds the sweeper."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        if _is_optuna(config):
            try:
                _set_up(config)
            except UserError as error:
                raise PastHydra(error) from error
            path = Path(config.hydra.sweep.dir, RESULTS)
            if path.exists():  # Optuna would overwrite it
                print(f"The earlier {path} is kept as {path.rename(unused_name(path, 'previous'))}.")

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        if _is_optuna(config):
            path = Path(config.hydra.sweep.dir, RESULTS)
            best: Any = OmegaConf.load(path)
            ANSWER["best"] = {"values": dict(best.best_params), "score": best.best_value}
            values = " ".join(f"{key}={value}" for key, value in best.best_params.items())
            print(f"The best validation score is {best.best_value:.4g}, with {values}. This is also in {path}.")


def _is_optuna(config: DictConfig) -> bool:
    return str(config.hydra.sweeper._target_).endswith("OptunaSweeper")


def _set_up(config: DictConfig) -> None:
    from attnlab.launch.slurm import complete_request, is_slurm

    sweeper = config.hydra.sweeper
    arguments = [*(f"{key}={value}" for key, value in (sweeper.params or {}).items()), *config.hydra.overrides.task]
    runs = _examples(arguments)
    metrics = {run.headline_metric: run.direction(run.headline_metric) for run in runs}
    if len(metrics) > 1:
        raise UserError(f"One search cannot compare {' with '.join(metrics)}. Give each task a search of its own.")
    ((metric, better),) = metrics.items()
    searched = [override.get_key_element() for override in parse(arguments) if override.is_sweep_override()]
    if metric.startswith(PER_TOKEN) and not runs[0].columns.labelled and set(searched) & set(VOCABULARY_KEYS):
        raise UserError(
            f"This search changes the vocabulary, so its objective, {metric}, could not be compared between its runs. "
            "Give the tokenizer's keys one value each. To compare vocabularies, use a sweep with -m or sweep.tune."
        )
    wanted = "minimize" if better == "lower" else "maximize"
    typed = sweeper.direction  # the plugin's default is a member of an enum
    typed = typed[0] if OmegaConf.is_list(typed) and len(typed) == 1 else typed
    if (isinstance(typed, str) or OmegaConf.is_list(typed)) and typed != wanted:
        raise UserError(
            f"hydra.sweeper.direction={typed} does not suit the objective, which is validation {metric}: {better} is "
            f"better. Leave the key out, or set it to {wanted}."
        )
    with read_write(sweeper):
        sweeper.direction = wanted
    if is_slurm(config.hydra.launcher):
        complete_request(config.hydra.launcher, runs)


def _examples(arguments: list[str]) -> list[RunConfig]:
    """A run for each task that the search may reach."""
    from attnlab.runs.composer import Composer

    composer = Composer(GlobalHydra.instance().config_loader())
    choices = {}
    for override in parse(arguments):
        key = override.get_key_element()
        if not override.is_sweep_override():
            choices[key] = [str(override.input_line)]
        elif key in TASK_KEYS and override.is_discrete_sweep():
            override.config_loader = composer.loader
            choices[key] = [f"{key}={value}" for value in override.sweep_string_iterator()]
    return [composer.compose(list(keys)).config for keys in product(*choices.values())]
