"""The self-check: wrong model code must not give a quiet result.

It runs before training, with random weights, because a gate that starts at zero hides what is behind it. It runs again
on the trained weights. It works on a copy on the CPU, and leaves every random stream as it was.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch

from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.training.machine import CPU, random_state_kept, seed_everything
from attnlab.training.objective import Objective
from attnlab.training.self_check.outputs import Experiments
from attnlab.training.weights import copy_weights, load_weights, loose_state, set_loose_state

log = logging.getLogger("attnlab")


@dataclass
class Findings:
    """Messages, which the run keeps."""

    future: list[str] = field(default_factory=list)  # only with model.check=false
    cache: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        return [*self.future, *self.cache, *self.warnings]


def check_untrained(task: Task, split: Split, quiet: bool = False) -> Findings:
    findings = Findings()
    with _copy(task) as model:
        Experiments(task, model).try_out()
        idle = _without_gradient(task, model, split)
        _randomise(model)
        _examine(Experiments(task, model), findings, thorough=True)
        # Behind a closed gate, or in an expert that this batch does not choose, a gradient is missing only for now.
        idle = [name for name in _without_gradient(task, model, split) if name in idle] if idle else []
    if idle:
        more = f" and {len(idle) - 3} more" * (len(idle) > 3)
        _keep(findings.warnings, f"No gradient reaches {', '.join(idle[:3])}{more}, so training cannot use it.")
    if not quiet:
        _say(findings.messages)
    return findings


def check_trained(task: Task, trained: Model, findings: Findings) -> None:
    known = findings.messages
    with _copy(task, trained) as model:
        _examine(Experiments(task, model), findings, thorough=False)
    _say([each for each in findings.messages if each not in known])
    trained.uses_cache = not findings.cache


def check_cache(task: Task, loaded: Model, recorded: list[str]) -> list[str]:
    """For a run that is opened again, perhaps under edited code. Returns the notices."""
    notices = list(recorded)
    if not notices and loaded.causal:
        with _copy(task, loaded) as model:
            notices += filter(None, [_cache_notice(Experiments(task, model))])
    loaded.uses_cache = not notices
    return notices


def _examine(experiments: Experiments, findings: Findings, thorough: bool) -> None:
    config, causal = experiments.task.config, experiments.model.causal
    if hook := thorough and experiments.ignored_hook():
        raise UserError(
            f"The `{hook}` hook of model.pe={config.model.pe} has no effect with model.attention="
            f"{config.model.attention} and model.sublayers={config.model.sublayers}. Make the attention use it, "
            "or choose another model.pe."
        )
    if module := causal and not findings.future and experiments.sees_the_future(thorough):
        fault = f"{module} sees the future: its output at one position changes when a later token changes."
        if config.model.check:
            raise UserError(
                f"{fault} The model could read the answers, so its scores would mean nothing. "
                "Use only earlier positions when `causal` is true. To train it anyway, add model.check=false."
            )
        _keep(findings.future, f"{fault} The run's scores are not valid.")
    if notice := causal and not findings.cache and _cache_notice(experiments):
        _keep(findings.cache, notice)
    if module := not findings.future and experiments.depends_on_padding():
        fault = (
            f"The output of {module} changes with padding, so the result for a text depends on the other texts in its "
            "batch."
        )
        _keep(findings.warnings, f"{fault} Use `context.padding_mask` to leave padding out.")


def _cache_notice(experiments: Experiments) -> str | None:
    module = experiments.differs_with_cache()
    return module and (
        f"Cached decoding differs from the full pass in {module}, so this model decodes without the cache. "
        "That is correct, but slower. To use the cache, keep earlier inputs in `context.cache`."
    )


def _keep(kept: list[str], message: str) -> None:
    if message not in kept:
        kept.append(message)


def _say(messages: list[str]) -> None:
    for message in messages:
        log.warning(message)


@contextmanager
def _copy(task: Task, original: Model | None = None) -> Iterator[Model]:
    with random_state_kept(), torch.inference_mode(False):
        seed_everything(0, CPU)
        model = task.build_model()
        if original is not None:
            load_weights(model, copy_weights(original))
            set_loose_state(model, loose_state(original))
        yield model


@torch.no_grad()
def _randomise(model: Model) -> None:
    for name, parameter in model.named_parameters():
        if not parameter.is_floating_point() or not parameter.numel():
            continue
        if parameter.squeeze().ndim > 1:
            parameter.normal_(std=parameter[0].numel() ** -0.5)
        elif name.endswith(".bias"):
            parameter.normal_(std=0.1)
        else:  # a gate, a gain or a rate of decay, for which any number between 0 and 1 is valid
            parameter.uniform_(0.3, 0.9)


def _without_gradient(task: Task, model: Model, split: Split) -> list[str]:
    lengths = task.lengths(split, training=True)
    examples = np.arange(min(len(lengths), max(1, 256 // max(1, int(lengths[:16].max()))), 16))
    model.zero_grad()
    with torch.enable_grad():
        Objective(model.train(), task.loss)(task.collate(split, examples, 0))[0].backward()
    return [
        name.replace(".sublayer", "")
        for name, each in model.named_parameters()
        # A bias on the keys shifts all of a query's scores alike, so its gradient is zero by right.
        if each.requires_grad and (each.grad is None or not (each.grad.any() or name.endswith("key.bias")))
    ]
