"""A switch on the scores: attnlab train -m plugins=forgetting.py model.forgetting=false,true"""

import torch
from torch import nn

import attnlab


@attnlab.register("model.switch", "forgetting", forget_bias=4.0)
class Forgetting(attnlab.Switch):
    """Lin et al. 2025, "Forgetting Transformer": score_ij += log f_(j+1) + ... + log f_i, f = sigmoid(w . x + b)."""

    def __init__(self, config):
        super().__init__(config)
        self.gate = nn.Linear(config.d_model, config.heads)
        nn.init.constant_(self.gate.bias, config.forget_bias)  # at first, little is forgotten

    def scores(self, context):
        log_f = nn.functional.logsigmoid(self.gate(context.x).float()).mT  # (B, H, T)
        if context.cache:  # in decoding, x holds only the new tokens
            log_f = torch.cat([context.cache["log_f"], log_f], dim=-1)  # (B, H, S)
        if context.cache is not None:
            context.cache["log_f"] = log_f
        total = log_f.cumsum(dim=-1)
        between = total[..., -len(context.positions) :, None] - total[..., None, :]  # (B, H, T, S)
        return -between.abs()  # an encoder forgets in both directions
