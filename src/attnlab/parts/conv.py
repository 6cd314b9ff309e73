"""A short depthwise convolution along the text (Allen-Zhu 2025, "Physics of Language Models: Part 4.1")."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.context import Context
from attnlab.registry import option, register


@register("model.sublayers", "conv", conv_width=option(4, "Convolution width, in tokens", at_least=2, at_most=256))
class Convolution(nn.Module):
    """y_t = w_0 * x_t + w_1 * x_(t-1) + ... + b, in each coordinate alone. In an encoder the window is centred."""

    ignores = ("model.heads", "model.d_ff")

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.before = config.conv_width - 1 if causal else config.conv_width // 2
        self.after, self.causal = config.conv_width - 1 - self.before, causal
        width = config.d_model
        self.output = nn.Conv1d(width, width, config.conv_width, groups=width, bias=config.bias)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        if not self.causal:  # padding comes last, so a causal window never reaches it
            x = x.masked_fill(context.padding_mask[..., None], 0)
        cache = context.cache
        x = torch.cat([cache["x"], x], dim=1) if cache else F.pad(x, (0, 0, self.before, self.after))
        if cache is not None:
            cache["x"] = x[:, -self.before :]
        return self.output(x.mT).mT  # nn.Conv1d takes (B, D, T)
