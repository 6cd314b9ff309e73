"""All that a model has learnt, by name, with a tied matrix once: parameters, buffers and changed attributes."""

import torch
from torch import nn

from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.training.attributes import changed_attributes, is_attribute, load_attributes, read_attributes
from attnlab.training.machine import CPU, seed_everything
from attnlab.training.state import Weights


def new_model(task: Task, seed: int, device: torch.device = CPU) -> Model:
    """It is built on the CPU, so that a seed gives the same model on every device."""
    seed_everything(seed, CPU)
    model = task.build_model().to(device)
    vars(model)["attributes_at_start"] = read_attributes(dict(model.named_modules()))
    return model


def saved_buffers(model: nn.Module) -> Weights:
    """Such as running statistics. A buffer with `persistent=False` is left out."""
    persistent = model.state_dict().keys()
    return {name: buffer for name, buffer in model.named_buffers() if name in persistent}


def weights_of(model: nn.Module, copy: bool = False) -> Weights:
    """On the CPU. Without `copy` they may be the model's own tensors, which costs no memory."""
    tensors = dict(model.named_parameters()) | saved_buffers(model)
    weights = {name: tensor.detach().to("cpu", copy=copy).contiguous() for name, tensor in tensors.items()}
    if "attributes_at_start" in vars(model):
        weights |= changed_attributes(dict(model.named_modules()), vars(model)["attributes_at_start"])
    return weights


def copy_weights(model: nn.Module) -> Weights:
    return weights_of(model, copy=True)


def average_weights(kept: list[Weights]) -> Weights:
    """Attributes and whole numbers, such as a count of batches, are the last ones."""
    average = dict(kept[-1])
    for name, last in kept[-1].items():
        if last.is_floating_point() and not is_attribute(name):
            average[name] = torch.stack([weights[name] for weights in kept]).mean(dim=0)
    return average


@torch.no_grad()
def load_weights(model: nn.Module, weights: Weights) -> None:
    """Raises ValueError unless they fit exactly. Only buffers may be missing, since format 1 may have none."""
    tensors = {name: tensor for name, tensor in weights.items() if not is_attribute(name)}
    buffers = {name: buffer for name, buffer in saved_buffers(model).items() if name in tensors}
    own = dict(model.named_parameters()) | buffers
    for name in sorted(own.keys() | tensors.keys()):
        if name not in own or name not in tensors or own[name].shape != tensors[name].shape:
            raise ValueError(f"the parameter {name} does not match")
        own[name].copy_(tensors[name])
    if "attributes_at_start" in vars(model):
        device = next(model.parameters()).device
        load_attributes(dict(model.named_modules()), vars(model)["attributes_at_start"], weights, device)


def adapted_weights(model: nn.Module, parent: Weights, keep_head: bool) -> Weights:
    """The parent's weights for a model of the same shape, perhaps with another task or length."""
    weights = copy_weights(model)
    for name, own in weights.items():
        is_new = (name == "cls" and name not in parent) or (name.startswith("head.") and not keep_head)
        if is_new:
            continue
        if name not in parent:
            raise ValueError(f"the parameter {name} is missing")
        weights[name] = parent[name]
        if ".positions." in name and own.shape != parent[name].shape:  # new positions start as the last one
            weights[name] = parent[name][torch.arange(len(own)).clamp(max=len(parent[name]) - 1)]
    modules = dict(model.named_modules())
    for name, tensor in parent.items():
        if is_attribute(name) and name.rpartition(".")[0] in modules:
            weights[name] = tensor
    return weights
