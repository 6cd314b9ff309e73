"""A stack: attnlab train -m plugins=denseformer.py model.stack=plain,dense"""

import torch
from torch import nn

import attnlab


@attnlab.register("model.stack", "dense")
class DenseFormer(nn.Module):
    """Pagliardini et al. 2024, "DenseFormer": X_i = Layer_i(Y_(i-1)), and Y_i = sum of a_ij X_j over j <= i."""

    def __init__(self, config, layers):
        super().__init__()
        self.layers = layers
        # a_ii starts at 1 and the others at 0, which is the plain stack.
        self.weights = nn.ParameterList(torch.tensor([0.0] * (index + 1) + [1.0]) for index in range(len(layers)))

    def forward(self, x, context):
        outputs = [x]
        for layer, weights in zip(self.layers, self.weights, strict=True):
            outputs.append(layer(x, context))
            x = sum(weight * output for weight, output in zip(weights, outputs, strict=True))
        return x
