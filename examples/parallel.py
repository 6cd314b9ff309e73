"""A block: attnlab train -m plugins=parallel.py model.block=sequential,parallel"""

from torch import nn

import attnlab


@attnlab.register("model.block", "parallel")
class Parallel(nn.Module):
    """Chowdhery et al. 2022, "PaLM": y = x + Attention(Norm(x)) + FeedForward(Norm(x))."""

    def __init__(self, config, sublayers):
        super().__init__()
        self.sublayers = sublayers
        self.norm = attnlab.build_norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x, context):
        normed = self.norm(x)
        return x + sum(self.dropout(sublayer(normed, context)) for sublayer in self.sublayers)
