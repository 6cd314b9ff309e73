"""The self-check: the model that is scored must be the model that the user wrote, trained and saved.

It runs before training, with random weights, and again on the trained weights. It works on copies, and leaves every
random stream as it was. A fault refuses the run. With `model.check=false`, the run keeps it as a warning instead.
"""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch
from attnlab.training.findings import Findings
from attnlab.training.machine import CPU, random_state_kept, seed_everything
from attnlab.training.self_check import gradients, repeats
from attnlab.training.self_check.options import unread_options
from attnlab.training.self_check.outputs import OutputChecks
from attnlab.training.self_check.probe import Probe, listed
from attnlab.training.self_check.rehearsal import REMEDY, rehearse
from attnlab.training.self_check.sample import randomise, small_batch
from attnlab.training.self_check.variables import Variables
from attnlab.training.weights import load_weights, new_model, weights_of

__all__ = ["Findings", "Probe", "check_cache", "check_trained", "check_untrained"]

log = logging.getLogger("attnlab")

WAY_PAST = "To train it anyway, add model.check=false."


def check_untrained(task: Task, split: Split, quiet: bool = False) -> Findings:
    findings = Findings()
    for key, part in unread_options(task.config):
        fault = f"{key} would have no effect, because {part} in {part.file.name} never reads it."
        _refuse(task, findings, f"{fault} Read it in your code, or leave it out of the command.")

    with _without_traces(task) as shared:
        task = copy.copy(task)
        batch = small_batch(task, split)
        training_changes_variables = _check_one_model(task, batch, findings)
        _refuse(task, findings, repeats.seed_does_not_decide(task, batch, shared))
        if not task.config.part("task").is_builtin:
            _refuse(task, findings, repeats.batch_is_not_repeatable(task, split))
        # attnlab's own optimizers and tasks have tests of their own, so a run without a plugin can save this time.
        if task.config.model.check and (task.config.plugin_parts or training_changes_variables):
            _refuse(task, findings, rehearse(task, split, batch, shared))
    if not quiet:
        _say(findings.messages)
    return findings


def check_trained(task: Task, split: Split, trained: Model, findings: Findings) -> None:
    """Some faults show only after many steps."""
    known = findings.messages
    with _without_traces(task, trained.device):
        where = repeats.loading_changes(task, trained, small_batch(task, split))
        if where:
            _refuse(task, findings, f"The saved model would differ from the trained one in {where}. {REMEDY}")
        _check_outputs(OutputChecks(task, _copy(task, trained)), findings, thorough=False)
    _say([message for message in findings.messages if message not in known])
    if findings.cache:
        trained.uses_cache = False


def check_cache(task: Task, loaded: Model, recorded: list[str]) -> list[str]:
    """For a run that is opened again, perhaps under edited code. Returns the notices."""
    findings = Findings(cache=list(recorded))
    if loaded.causal and not recorded:
        with _without_traces(task):
            _check_cache(OutputChecks(task, _copy(task, loaded)), findings)
    if findings.cache:
        loaded.uses_cache = False
    return findings.cache


def _check_one_model(task: Task, batch: Batch, findings: Findings) -> bool:
    """Returns whether a pass in training changes any variable."""
    model = new_model(task, task.config.seed)
    first = OutputChecks(task, model)
    first.probe.try_out(first.whole)
    _check_registered(task, model, batch, findings)
    idle_at_start = gradients.without_gradient(task, model, batch)
    changed = first.probe.variables.changed()
    first.probe.variables.restore()

    randomise(model)
    _refuse(task, findings, repeats.score_is_not_repeatable(task, model, batch))
    _refuse(task, findings, repeats.pass_sets_the_seed(task, model, batch))
    checks = OutputChecks(task, model)
    _check_hooks(checks, findings)
    _check_outputs(checks, findings, thorough=True)
    if idle_at_start:
        _check_idle(task, model, batch, idle_at_start, findings)
    return bool(changed)


def _check_registered(task: Task, model: Model, batch: Batch, findings: Findings) -> None:
    names = gradients.unregistered_tensors(task, model, batch)
    if names:
        fault = (
            f"The model uses {listed(names)}, which would be neither trained nor saved "
            f"({repeats.users_parts(task)}). Make each an nn.Parameter in the constructor of a module, "
            "and keep modules in an nn.ModuleList or an nn.ModuleDict."
        )
        _refuse(task, findings, fault)


def _check_idle(task: Task, model: Model, batch: Batch, idle_at_start: list[str], findings: Findings) -> None:
    """Behind a closed gate, or in an expert that this batch does not choose, a gradient is missing only for now."""
    idle = [name for name in gradients.without_gradient(task, model, batch) if name in idle_at_start]
    used = gradients.taking_part(task, model, batch, idle)
    if used:
        fault = (
            f"No gradient reaches {listed(used)}, although the output depends on it, so it would keep its starting "
            "value. Look for `detach`, `item`, `round` or a comparison. If it should not be trained, "
            "give it `requires_grad=False`."
        )
        _refuse(task, findings, fault)
    elif idle:
        _keep(findings.warnings, f"No gradient reaches {listed(idle)}, because the model did not use it in the check.")


def _check_hooks(checks: OutputChecks, findings: Findings) -> None:
    hook = checks.ignored_hook()
    if hook:
        model = checks.task.config.model
        owner = "a switch" if hook == "scores" else f"model.pe={model.pe}"
        fault = (
            f"The `{hook}` hook of {owner} has no effect with model.attention={model.attention} and "
            f"model.sublayers={model.sublayers}. Make the attention use it, or leave that part out."
        )
        _refuse(checks.task, findings, fault)


def _check_outputs(checks: OutputChecks, findings: Findings, thorough: bool) -> None:
    task = checks.task
    if checks.model.causal:
        _check_future(checks, findings, thorough)
        _check_cache(checks, findings)
    if findings.future:  # padding comes later in a text, so it would be the same fault again
        return
    module = checks.depends_on_padding()
    if module:
        fault = (
            f"The output of {module} changes with padding, so a text's score would depend on the other texts in its "
            "batch. Use `context.padding_mask` to leave padding out, and do not use the length of the batch."
        )
        _refuse(task, findings, fault)
    module = checks.depends_on_other_texts()
    if module:
        fault = (
            f"In scoring, the output of {module} for one text changes with the other texts in its batch. "
            "Treat each text alone unless `self.training` is true."
        )
        _refuse(task, findings, fault)


def _check_future(checks: OutputChecks, findings: Findings, thorough: bool) -> None:
    module = None if findings.future else checks.sees_the_future(thorough)
    if not module:
        return
    fault = f"{module} sees the future: its output at one position changes when a later token changes."
    if checks.task.config.model.check:
        raise UserError(
            f"{fault} The model could read the answers, so its scores would mean nothing. "
            f"Use only earlier positions when `causal` is true. {WAY_PAST}"
        )
    findings.future.append(f"{fault} The run's scores are not valid.")


def _check_cache(checks: OutputChecks, findings: Findings) -> None:
    if findings.cache or not checks.model.uses_cache:
        return
    module = checks.differs_with_cache()
    if module:
        findings.cache.append(
            f"Cached decoding differs from the full pass in {module}, so this model decodes without the cache. "
            "That is correct, but slower. To use the cache, keep earlier inputs in `context.cache`."
        )


def _refuse(task: Task, findings: Findings, fault: str | None) -> None:
    if fault is None:
        return
    if task.config.model.check:
        raise UserError(f"{fault} {WAY_PAST}")
    _keep(findings.warnings, fault)


def _keep(kept: list[str], message: str) -> None:
    if message not in kept:
        kept.append(message)


def _say(messages: list[str]) -> None:
    for message in messages:
        log.warning(message)


def _copy(task: Task, original: Model) -> Model:
    """On the CPU."""
    model = new_model(task, task.config.seed)
    load_weights(model, weights_of(original))
    return model


@contextmanager
def _without_traces(task: Task, device: torch.device = CPU) -> Iterator[Variables]:
    """The random streams, the task, and the class attributes and globals of the user's parts, stay as they are."""
    shared = Variables({part.name: part.definition for part in task.config.plugin_parts} | {"task": task})
    try:
        with random_state_kept(device), torch.inference_mode(False):
            seed_everything(0, CPU)
            yield shared
    finally:
        shared.restore()
