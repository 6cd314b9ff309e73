"""Weights by name, with a tied matrix once: copying, averaging, and starting from another model's."""

import torch
from torch import nn

from attnlab.training.state import Weights


def copy_weights(model: nn.Module) -> Weights:
    return {name: parameter.detach().to("cpu", copy=True) for name, parameter in model.named_parameters()}


def average_weights(kept: list[Weights]) -> Weights:
    return {name: torch.stack([weights[name] for weights in kept]).mean(dim=0) for name in kept[0]}


@torch.no_grad()
def load_weights(model: nn.Module, weights: Weights) -> None:
    """Raises ValueError unless they fit exactly."""
    own = dict(model.named_parameters())
    for name in sorted(own.keys() | weights.keys()):
        if name not in own or name not in weights or own[name].shape != weights[name].shape:
            raise ValueError(f"the parameter {name} does not match")
        own[name].copy_(weights[name])


def adapted_weights(model: nn.Module, parent: Weights, keep_head: bool) -> Weights:
    """The parent's weights for a model of the same shape, perhaps with another task or length."""
    weights = copy_weights(model)
    for name, own in weights.items():
        if (name == "cls" and name not in parent) or (name.startswith("head.") and not keep_head):
            continue
        if name not in parent:
            raise ValueError(f"the parameter {name} is missing")
        weights[name] = parent[name]
        if ".positions." in name and own.shape != parent[name].shape:  # new positions start as the last one
            weights[name] = parent[name][torch.arange(len(own)).clamp(max=len(parent[name]) - 1)]
    return weights
