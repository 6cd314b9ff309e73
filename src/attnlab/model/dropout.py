"""Dropout, with a cheaper source of random bits on CPU, where `bernoulli_` is slow."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Dropout(nn.Module):
    def __init__(self, rate: float, cheap: bool = True) -> None:
        super().__init__()
        self.rate, self.cheap = rate, cheap

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, x: Tensor) -> Tensor:
        if not self.active:
            return x
        return cheap_dropout(x, self.rate) if self.cheap and x.is_cpu else F.dropout(x, self.rate)


def cheap_dropout(x: Tensor, rate: float) -> Tensor:
    """Each 64-bit random integer decides four elements, so the rate is rounded to a multiple of 1/65,536."""
    dropped = min(round(rate * 2**16), 2**16 - 1)
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    uniform = words.view(torch.int16)[: x.numel()].view(x.shape)  # -32,768 ... 32,767
    keep = uniform.float().ge_(dropped - 2**15)
    return (x * keep.mul_(2**16 / (2**16 - dropped))).to(x.dtype)
