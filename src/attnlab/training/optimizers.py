"""AdamW, Adam, SGD and Muon."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from attnlab.config.schema import OptimizerConfig
from attnlab.model.base import Model
from attnlab.model.linear import product


def build_optimizers(model: Model, config: OptimizerConfig) -> list[Optimizer]:
    """The loop sets the learning rate before each step. Muon needs a second optimizer for what is not a matrix."""
    hidden: list[Tensor] = []
    if config.name == "muon":
        layers = [each for each in model.modules() if isinstance(each, nn.Linear | nn.LSTM) and each is not model.head]
        hidden = [parameter for layer in layers for parameter in layer.parameters() if parameter.ndim == 2]
    rest = [parameter for parameter in model.parameters() if all(parameter is not other for other in hidden)]
    groups = [
        {"params": [each for each in rest if each.ndim == 2], "weight_decay": config.weight_decay},
        {"params": [each for each in rest if each.ndim != 2], "weight_decay": 0.0},
    ]
    if config.name == "sgd":
        return [SGD(groups, momentum=config.momentum)]
    kind = AdamW if config.name in ("adamw", "muon") else Adam
    adam = kind(groups, betas=(config.beta1, config.beta2), eps=config.eps, fused=True)
    return [adam, Muon(hidden, config.momentum, config.weight_decay)] if hidden else [adam]


class Muon(Optimizer):
    """Jordan et al. 2024: Nesterov momentum, with each matrix's update replaced by the nearest orthogonal one.

    `torch.optim.Muon` does the same in bf16, which most CPUs compute slowly.
    """

    def __init__(self, matrices: list[Tensor], momentum: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in (each for each in group["params"] if each.grad is not None):
                if "average" not in self.state[matrix]:
                    self.state[matrix]["average"] = torch.zeros_like(matrix)
                average = self.state[matrix]["average"].lerp_(matrix.grad, 1 - group["momentum"])
                update = orthogonalised(matrix.grad.lerp(average, group["momentum"]))
                rows, columns = matrix.shape
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * max(1, rows / columns) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps X <- (a + b A + c A^2) X, with A = X X^T, bring all singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = 3.4445, -4.7750, 2.0315
    x = (matrix / matrix.norm().clamp(min=1e-7)).contiguous()
    for _ in range(5):
        gram = product(x, x)
        polynomial = product(gram, gram).mul_(c).add_(gram, alpha=b)
        x = product(polynomial, x.T).add_(x, alpha=a)
    return x
