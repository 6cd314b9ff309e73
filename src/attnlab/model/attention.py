"""Scaled dot-product attention (Vaswani et al. 2017, section 3.2.1)."""

import torch
from torch import Tensor

from attnlab.model.dropout import Dropout


def attention(
    q: Tensor,  # (B, H, T, K)
    k: Tensor,  # (B, H, S, K)
    v: Tensor,  # (B, H, S, V)
    scale: float,  # 1 / sqrt(K)
    visible: Tensor | None = None,  # broadcasts to (B, H, T, S); True where a query may see a key
    bias: Tensor | None = None,  # broadcasts to (B, H, T, S); from the position scheme
    dropout: Dropout | None = None,
) -> tuple[Tensor, Tensor]:
    """softmax(Q K^T / sqrt(d_k) + bias) V, and the weights.

    Edit freely: faster kernels stand in for this function only while it is unchanged (see fused.py).
    """
    scores = (q * scale) @ k.transpose(-2, -1)  # (B, H, T, S)
    if bias is not None:
        scores = scores + bias
    if visible is not None:
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)  # -inf would make empty rows NaN
    weights = scores.softmax(dim=-1)
    if visible is not None:
        weights = weights * visible  # a query that sees nothing attends to nothing
    kept = weights if dropout is None else dropout(weights)
    return kept.to(v.dtype) @ v, weights  # (B, H, T, V), (B, H, T, S)
