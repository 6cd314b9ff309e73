"""Faster forms of `attention`, which never return the weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.kernels.cheap_dropout import CheapDropout
from attnlab.kernels.tiled_attention import tiled_attention
from attnlab.model.attention import Attention, score_bias
from attnlab.model.context import Context


class FusedAttention(Attention):
    """A user's variant inherits from this class, so it must add no name that the variant might use itself."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, bias: Tensor | None = None) -> Tensor:
        if not is_plain(self) or (visible is not None and visible.dtype != torch.bool):
            return super().attend(q, k, v, visible, bias)
        rate = active_rate(self.dropout)
        if kernel_suits(k, rate):
            return fused_attention(q, k, v, self.scale, visible, bias, rate)
        if rate and bias is None and tiles_suit(q, k, self.dropout):
            return tiled_attention(q, k, v, self.scale, visible, rate)
        return unfused_attention(q, k, v, self.scale, visible, bias, self.dropout)


class FusedFullAttention(FusedAttention):
    """Builds the distances once per stack, and no causal mask if it can: a mask would rule out the flash kernel."""

    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        if context.cache is not None or not is_plain(self) or q.shape[2] != k.shape[2]:
            return super().forward(q, k, v, context)
        length = q.shape[2]
        if length not in context.distances:
            position = torch.arange(length, device=q.device)
            context.distances[length] = position - position[:, None]
        distance = context.distances[length]
        k, v = self.share_heads(k), self.share_heads(v)
        bias = score_bias(q, distance, context)
        rate = active_rate(self.dropout)
        if self.causal and bias is None and kernel_suits(k, rate):
            return F.scaled_dot_product_attention(q, k, v, None, rate, is_causal=True, scale=self.scale)
        return self.attend(q, k, v, distance <= 0 if self.causal else ~context.padding_mask[:, None, None, :], bias)


def is_plain(variant: Attention) -> bool:
    """Nobody asks for the weights, and the dropout on them is the usual one."""
    return variant.recorded is None and type(variant.dropout) in (nn.Dropout, CheapDropout)


def active_rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0


def kernel_suits(k: Tensor, dropout_rate: float) -> bool:
    """Only CUDA's kernel has dropout. The CPU's is slow in 16 bits, where it pays only on long inputs."""
    if dropout_rate:
        return not (k.is_cpu or k.is_mps)
    return not k.is_cpu or k.element_size() > 2 or k.shape[2] > 512


def tiles_suit(q: Tensor, k: Tensor, dropout: nn.Dropout) -> bool:
    is_cheap = isinstance(dropout, CheapDropout) and dropout.suits(q)
    return is_cheap and q.ndim == 4 and q.shape[:2] == k.shape[:2] and not torch.is_autocast_enabled("cpu")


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
        mask = torch.atleast_2d(mask)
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
