"""Faster forms of `attention`, which never return the weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.kernels.cheap_dropout import CheapDropout
from attnlab.kernels.tiled_attention import tiled_attention
from attnlab.model.attention import Attention
from attnlab.model.context import Context

DISTANCE, VISIBLE = "kernels.distance", "kernels.visible"  # in `Context.shared`


class FusedAttention(Attention):
    def attend(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, bias: Tensor | None = None) -> Tensor:
        if self.recorded is not None or (visible is not None and visible.dtype != torch.bool):
            return super().attend(q, k, v, visible, bias)
        if self.kernel_suits(k):
            return fused_attention(q, k, v, self.scale, visible, bias, self.dropout_rate)
        if bias is None and self.tiles_suit(q, k):
            return tiled_attention(q, k, v, self.scale, visible, self.dropout_rate)
        return unfused_attention(q, k, v, self.scale, visible, bias, self.dropout)

    @property
    def dropout_rate(self) -> float:
        return self.dropout.p if self.dropout.training else 0.0

    def kernel_suits(self, k: Tensor) -> bool:
        """Only the GPU's kernel has dropout. The CPU's is slow in 16 bits, where it pays only on long inputs."""
        if self.dropout_rate:
            return not (k.is_cpu or k.is_mps)
        return not k.is_cpu or k.element_size() > 2 or k.shape[2] > 512

    def tiles_suit(self, q: Tensor, k: Tensor) -> bool:
        is_cheap = self.dropout_rate > 0 and isinstance(self.dropout, CheapDropout) and self.dropout.suits(q)
        return is_cheap and q.ndim == 4 and q.shape[:2] == k.shape[:2] and not torch.is_autocast_enabled("cpu")


class FusedFullAttention(FusedAttention):
    """Builds the distances once per stack, and no causal mask at all: a mask would rule out the flash kernel."""

    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        if context.cache is not None or self.recorded is not None:
            return super().forward(q, k, v, context)
        if DISTANCE not in context.shared:
            context.shared[DISTANCE] = context.positions - context.positions[:, None]
        distance, k, v = context.shared[DISTANCE], self.share_heads(k), self.share_heads(v)
        bias = context.position_encoding.bias(q, distance)
        if self.causal and bias is None and self.kernel_suits(k):
            return F.scaled_dot_product_attention(q, k, v, None, self.dropout_rate, is_causal=True, scale=self.scale)
        if VISIBLE not in context.shared:
            context.shared[VISIBLE] = distance <= 0 if self.causal else ~context.padding_mask[:, None, None, :]
        return self.attend(q, k, v, context.shared[VISIBLE], bias)


def fused_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float,
    visible: Tensor | None = None,
    bias: Tensor | None = None,
    dropout_rate: float = 0.0,
) -> Tensor:
    mask = visible
    if bias is not None:
        mask = bias.to(q.dtype) if visible is None else torch.where(visible, bias.to(q.dtype), -torch.inf)
    return F.scaled_dot_product_attention(q, k, v, mask, dropout_rate, scale=scale)


def unfused_attention(
    q: Tensor, k: Tensor, v: Tensor, scale: float, visible: Tensor | None, bias: Tensor | None, dropout: nn.Dropout
) -> Tensor:
    """`attention` with fewer passes over the (T, S) weights."""
    scores = (q * scale) @ k.mT
    if bias is not None:
        scores += bias
    if visible is None:
        return dropout(scores.softmax(dim=-1)).to(v.dtype) @ v
    sees_any = visible.any(dim=-1, keepdim=True)
    scores += torch.where(visible | ~sees_any, 0.0, -torch.inf)  # a sum costs nothing on the way back
    return dropout(scores.softmax(dim=-1)).to(v.dtype) @ v * sees_any
