"""Muon for the layers' matrices, and AdamW for everything else."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from attnlab.config.schema import OptimizerConfig
from attnlab.kernels.newton_schulz import orthogonalised
from attnlab.registry import register
from attnlab.training.optimizers import Groups, adamw


@register("optimizer.name", "muon")
def muon(groups: Groups, config: OptimizerConfig) -> list[Optimizer]:
    matrices, others = groups
    marked = list(zip(matrices["params"], matrices["is_hidden"], strict=True))
    hidden = [matrix for matrix, is_hidden in marked if is_hidden]
    ends = [matrix for matrix, is_hidden in marked if not is_hidden]  # the embeddings and the head
    decaying = {"params": ends, "weight_decay": config.weight_decay}
    adam = adamw([decaying, {"params": others["params"], "weight_decay": 0.0}], config)
    if not hidden:
        return [adam]
    return [adam, Muon(hidden, config.momentum, config.weight_decay, config.lr or 0, matrices["textbook"])]


class Muon(Optimizer):
    """Jordan et al. 2024: Nesterov momentum, with each matrix's update replaced by the nearest orthogonal one.

    `torch.optim.Muon` does the same one matrix at a time, and always in bf16, which most CPUs compute slowly.
    """

    def __init__(
        self, matrices: list[Tensor], momentum: float, weight_decay: float, lr: float = 0.0, textbook: bool = False
    ) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.textbook = textbook  # `model.kernels=textbook`: the plain steps, in the precision of the weights

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                by_shape[matrix.shape].append(matrix)
                if "average" not in self.state[matrix]:
                    self.state[matrix]["average"] = torch.zeros_like(matrix)
            for (rows, columns), matrices in by_shape.items():
                gradients = [matrix.grad for matrix in matrices]
                averages = [self.state[matrix]["average"] for matrix in matrices]
                torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
                directions = torch.stack(torch._foreach_lerp(gradients, averages, group["momentum"]))
                updates = orthogonalised(directions, self.textbook)
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(matrices, updates.unbind(), alpha=group["lr"] * max(1, rows / columns) ** 0.5)
