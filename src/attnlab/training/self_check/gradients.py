"""Every tensor that takes part must be a registered parameter, and a gradient must reach it."""

from typing import Any

import torch
from torch import Tensor, nn

from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch
from attnlab.training.machine import CPU, seed_everything
from attnlab.training.objective import Objective
from attnlab.training.self_check.probe import Probe, differ
from attnlab.training.self_check.sample import randomise
from attnlab.training.self_check.variables import Variables

MOST_TRIED = 32  # parameters


def unregistered_tensors(task: Task, model: Model, batch: Batch) -> list[str]:
    """Those that get a gradient, but that no optimizer would get and no file would hold."""
    registered = set(model.parameters())
    strangers = _leaves(_objective(task, model, batch)) - registered
    if not strangers:
        return []
    definitions = {part.name: part.definition for part in task.config.plugin_parts}
    held = Variables({"": model, "task": task} | definitions).tensors
    names = []
    for name, tensor in held.items():
        leaves = _leaves(tensor)
        if leaves and leaves <= strangers:
            names.append(name)
    # A plain tensor that lives for one pass only may be a helper, such as the start of an inner gradient step.
    made_in_the_pass = [tensor for tensor in strangers if isinstance(tensor, nn.Parameter)]
    return names or [f"a parameter of the shape {tuple(tensor.shape)}" for tensor in made_in_the_pass]


def without_gradient(task: Task, model: Model, batch: Batch) -> list[str]:
    _objective(task, model, batch).backward()
    idle = []
    for name, parameter in model.named_parameters():
        # A bias on the keys shifts all of a query's scores alike, so its gradient is zero by right.
        is_reached = parameter.grad is not None and (parameter.grad.to_dense().any() or name.endswith("key.bias"))
        if parameter.requires_grad and not is_reached:
            idle.append(name)
    model.zero_grad()
    return idle


def taking_part(task: Task, model: Model, batch: Batch, names: list[str]) -> list[str]:
    """Those of these parameters on which the output depends."""
    probe = Probe(task, model)
    one_pass = probe.forward(*batch.inputs)
    found = []
    for name in names[:MOST_TRIED]:
        before = probe.run(one_pass, training=True)
        seed_everything(1, CPU)
        randomise(model, [name])
        if differ(before, probe.run(one_pass, training=True), tolerance=1e-4):
            found.append(name)
    return found


@torch.enable_grad()
def _objective(task: Task, model: Model, batch: Batch) -> Tensor:
    seed_everything(0, CPU)
    return Objective(model.train(), task.loss)(batch)[0]


def _leaves(tensor: Tensor) -> set[Tensor]:
    """The tensors at which a backward pass from this one would end."""
    if tensor.grad_fn is None:
        return {tensor} if tensor.requires_grad else set()
    seen: set[Any] = set()
    waiting: list[Any] = [tensor.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {node.variable for node in seen if type(node).__name__ == "AccumulateGrad"}
