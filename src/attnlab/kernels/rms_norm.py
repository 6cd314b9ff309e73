"""`nn.RMSNorm` on a CPU, where PyTorch has no kernel for it and makes a dozen passes over the input."""

from typing import Any

import torch
from torch import Tensor, nn


class FusedRMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        is_usual = x.ndim > 1 and len(self.normalized_shape) == 1 and self.eps is not None
        if is_usual and x.is_cpu and x.element_size() > 2 and not torch.compiler.is_compiling():
            return _RMSNorm.apply(x.contiguous(), self.weight, self.eps)
        return super().forward(x)


class _RMSNorm(torch.autograd.Function):
    """Its gradient is LayerNorm's at a mean of zero, without the term that LayerNorm's centring subtracts."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor | None, eps: float) -> Tensor:
        scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(eps).rsqrt_()
        context.save_for_backward(x, weight, scale)
        return x * scale if weight is None else (x * scale).mul_(weight)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (x, weight, scale), gradient = context.saved_tensors, gradient.contiguous()
        x_gradient, weight_gradient, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, x, x.shape[-1:], torch.zeros_like(scale), scale, weight, None, [True, weight is not None, False]
        )
        total = gradient.sum(dim=-1) if weight is None else gradient @ weight
        return x_gradient.add_(total[..., None].mul_(scale), alpha=1 / x.shape[-1]), weight_gradient, None
