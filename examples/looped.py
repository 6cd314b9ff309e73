"""A stack that repeats its layers: attnlab train -m plugins=looped.py model.stack=plain,looped model.loops=3"""

from torch import nn

import attnlab


@attnlab.register("model.stack", "looped", loops=2)
class Looped(nn.Module):
    """Saunshi et al. 2025, "Reasoning with Latent Thoughts": f(f(... f(x))), where f is all the layers."""

    def __init__(self, config, layers):
        super().__init__()
        self.layers = layers
        self.loops = config.loops

    def forward(self, x, context):
        for _ in range(self.loops):
            for layer in self.layers:
                x = layer(x, context)  # attnlab keeps a cache for each call
        return x
