"""Cheaper kinds of attention, as they are defined. kernels/blockwise_attention.py avoids their (T, S) matrices."""

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.model.attention import Attention
from attnlab.registry import option, register


@register("model.attention", "window", window=option(16, "Attend only to distances below this value", at_least=1))
class Window(Attention):
    """Keys less than `window` positions away (Beltagy et al. 2020)."""

    is_sparse = True

    def sees(self, distance: Tensor) -> Tensor:
        return distance.abs() < self.config.window


@register(
    "model.attention",
    "strided",
    stride=option(
        8, "Size of the local window, and the step between more distant keys. About sqrt(length) works best", at_least=1
    ),
)
class Strided(Attention):
    """The nearest `stride` keys and every `stride`-th one, under one softmax (Child et al. 2019)."""

    is_sparse = True

    def sees(self, distance: Tensor) -> Tensor:
        return (distance.abs() < self.config.stride) | (distance % self.config.stride == 0)


@register("model.attention", "linear")
class LinearAttention(Attention):
    """Katharopoulos et al. 2020: the weights are proportional to phi(q) . phi(k), with phi = elu + 1."""

    is_sparse = True
    has_softmax = False
    position_hooks = ()

    def phi(self, x: Tensor) -> Tensor:
        return F.elu(x.to(torch.promote_types(x.dtype, torch.float32))) + 1

    def fast_flops(self, queries: int, keys: int, key_width: int, value_width: int) -> int:
        """For one head. The fast form sums phi(k) v^T and phi(k) over the keys, and each query reads those sums."""
        return 2 * (keys + queries) * key_width * (value_width + 1)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, bias: Tensor | None = None) -> Tensor:
        with torch.autocast(q.device.type, enabled=False):  # the sums overflow fp16
            scores = self.phi(q) @ self.phi(k).mT  # (B, H, T, S)
            weights = F.normalize(scores if visible is None else scores * visible, p=1, dim=-1)
            if self.recorded is not None:
                self.recorded.append(weights)
            return (weights @ v.to(weights.dtype)).to(v.dtype)
