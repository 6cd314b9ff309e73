"""relu(x)^2, with one pass over the input on the way back, where autograd makes four."""

from typing import Any

import torch
from torch import Tensor


def fused_squared_relu(x: Tensor) -> Tensor:
    return _SquaredRelu.apply(x)


class _SquaredRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        positive = x.relu()
        context.save_for_backward(positive)
        return positive * positive

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.addcmul(gradient.new_zeros(()), gradient, *context.saved_tensors, value=2)
