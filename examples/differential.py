"""An attention variant: attnlab train plugins=differential.py model.attention=differential model.pe=rope"""

import math

import torch
from torch import nn

import attnlab


@attnlab.register("model.attention", "differential")
class Differential(attnlab.Attention):
    """Ye et al. 2024, "Differential Transformer": (softmax(Q1 K1^T) - lambda softmax(Q2 K2^T)) V, per pair of heads."""

    def __init__(self, config, causal):
        super().__init__(config, causal)
        self.start = 0.8 - 0.6 * math.exp(-0.3 * config.layer_index)
        self.lambdas = nn.ParameterList(0.1 * torch.randn(config.key_width) for _ in range(4))
        self.norm = nn.RMSNorm(2 * config.value_width, eps=1e-5)

    def attend(self, q, k, v, visible, bias=None):
        q1, k1, q2, k2 = self.lambdas
        weight = (q1 @ k1).exp() - (q2 @ k2).exp() + self.start
        joined = torch.cat([v[:, 0::2], v[:, 1::2]], dim=-1)  # (B, H / 2, S, 2 V): a pair shares its values
        y = super().attend(q, k, joined.repeat_interleave(2, dim=1), visible, bias)
        return self.norm(y[:, 0::2] - weight * y[:, 1::2]) * (1 - self.start)
