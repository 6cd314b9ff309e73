"""Dropout, with a cheaper source of random bits on CPU, where `bernoulli_` is slow."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CheapDropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        return cheap_dropout(x, self.p) if self.suits(x) else F.dropout(x, self.p)

    def suits(self, x: Tensor) -> bool:
        return x.is_cpu and self.p < 1 and not torch.compiler.is_compiling()


class Coins:
    """Each 64-bit random integer decides four elements, so the rate is rounded to a multiple of 1/65,536."""

    def __init__(self, rate: float) -> None:
        self.dropped = min(round(rate * 2**16), 2**16 - 1)
        self.scale = np.float32(2**16 / (2**16 - self.dropped))  # keeps the mean
        self.generator = np.random.SFC64(int(torch.randint(2**62, ())))  # faster than PyTorch's, and seeded by it

    def toss(self, shape: torch.Size) -> np.ndarray:
        """1 where an element is kept, and 0 where it is dropped."""
        uniform = self.generator.random_raw((shape.numel() + 3) // 4).view(np.uint16)[: shape.numel()]  # 0 ... 65,535
        return (uniform >= self.dropped).view(np.uint8).reshape(shape)


def cheap_dropout(x: Tensor, rate: float) -> Tensor:
    coins = Coins(rate)
    return (x * torch.as_tensor(coins.toss(x.shape) * coins.scale)).to(x.dtype)
