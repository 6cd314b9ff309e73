"""A block with two norms for each sublayer: attnlab train -m plugins=sandwich.py model.block=sequential,sandwich"""

from torch import nn

import attnlab


@attnlab.register("model.block", "sandwich")
class Sandwich(nn.Module):
    """Ding et al. 2021, "CogView": y = x + Norm(Sublayer(Norm(x)))."""

    def __init__(self, config, sublayers):
        super().__init__()
        self.sublayers = sublayers
        self.before = nn.ModuleList(attnlab.build_norm(config) for _ in sublayers)
        self.after = nn.ModuleList(attnlab.build_norm(config) for _ in sublayers)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x, context):
        for before, sublayer, after in zip(self.before, self.sublayers, self.after, strict=True):
            x = x + self.dropout(after(sublayer(before(x), context)))
        return x
