"""A sublayer that initialises itself: attnlab train plugins=gated_delta.py model.sublayers=delta+ffn"""

import torch
from torch import nn

import attnlab


@attnlab.register("model.sublayers", "delta")
class GatedDelta(nn.Module):  # Yang et al. 2024, "Gated Delta Networks": S = a S (I - b k k^T) + b v k^T, and o = S q
    def __init__(self, config, causal):
        super().__init__()
        self.qkv = nn.Linear(config.d_model, 3 * config.heads * config.key_width)
        self.gates = nn.Linear(config.d_model, 2 * config.heads)
        self.output = nn.Linear(config.heads * config.key_width, config.d_model)
        nn.init.constant_(self.gates.bias[: config.heads], 4.0)  # a starts near 1, so little is forgotten

    def forward(self, x, context):
        a, b = self.gates(x).sigmoid()[..., None, None].chunk(2, dim=2)  # (B, T, H, 1, 1)
        q, k, v = self.qkv(x).unflatten(-1, (3, a.shape[2], -1, 1)).unbind(2)  # (B, T, H, K, 1)
        q, k = nn.functional.normalize(q, dim=-2), nn.functional.normalize(k, dim=-2)
        state = context.cache["state"] if context.cache else torch.zeros_like(v[:, 0] @ k[:, 0].mT)  # (B, H, K, K)
        outputs = []
        for t in range(x.shape[1]):
            state = a[:, t] * state + b[:, t] * (v[:, t] - a[:, t] * state @ k[:, t]) @ k[:, t].mT
            outputs.append(state @ q[:, t])
        if context.cache is not None:
            context.cache["state"] = state
        return self.output(torch.stack(outputs, dim=1).flatten(2))
