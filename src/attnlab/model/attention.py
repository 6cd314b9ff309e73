"""Scaled dot-product attention (Vaswani et al. 2017, section 3.2.1)."""

import torch
from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.model.cache import Cache
from attnlab.model.context import Context
from attnlab.registry import register


def attention(
    q: Tensor,  # (B, H, T, K)
    k: Tensor,  # (B, H, S, K)
    v: Tensor,  # (B, H, S, V)
    scale: float,  # 1 / sqrt(K)
    visible: Tensor | None = None,  # broadcasts to (B, H, T, S); True where a query may see a key
    bias: Tensor | None = None,  # broadcasts to (B, H, T, S); from the position scheme or a switch
    dropout: nn.Dropout | None = None,
) -> tuple[Tensor, Tensor]:
    """softmax(Q K^T / sqrt(d_k) + bias) V, and the weights.

    Edit freely: faster kernels stand in for this function only while this file is unchanged.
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


def score_bias(q: Tensor, distance: Tensor, context: Context) -> Tensor | None:
    """What the position scheme and the switches add to the scores. In the paper: nothing."""
    bias: Tensor | None = context.position_encoding.bias(q, distance)
    if context.switch_bias is None:
        return bias
    added = context.switch_bias[..., -distance.shape[1] :]  # a window's cache keeps only the last keys
    return added if bias is None else bias + added


def both(mask: Tensor | None, other: Tensor | None) -> Tensor | None:
    """True where both masks are. None stands for a mask that is true everywhere."""
    if mask is None:
        return other
    if other is None:
        return mask
    return mask & other


@register("model.attention", "full")
class Attention(nn.Module):
    """Each query sees every key; in a causal stack, every key up to its own position.

    A variant overrides `sees` to choose other keys, or `attend` to weigh them in another way.
    """

    has_softmax = True
    position_hooks: tuple[str, ...] = ("rotate", "bias")  # those that take effect

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.config = config
        self.causal = causal
        self.scale = config.score_scale
        self.dropout = nn.Dropout(config.attention_dropout)
        self.recorded: list[Tensor] | None = None  # while a list, it receives the weights

    def sees(self, distance: Tensor) -> Tensor | None:
        """distance: (T, S), key minus query position. True where a query sees a key; None if it sees all."""
        return None

    def attend(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, bias: Tensor | None = None) -> Tensor:
        """The values, mixed: (B, H, T, V). The arguments are those of `attention`."""
        output, weights = attention(q, k, v, self.scale, visible, bias, self.dropout)
        if self.recorded is not None:
            self.recorded.append(weights)
        return output

    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        """Self-attention. With a cache, the queries are the last T of S positions."""
        if context.cache is not None:
            k, v = self.remember(k, v, context.cache)
        position = torch.arange(k.shape[2], device=q.device)
        distance = position - position[-q.shape[2] :, None]
        # Padding comes last, so a causal stack hides it anyway.
        is_token = None if self.causal else ~context.padding_mask[:, None, None, :]
        visible = self.visible(distance, is_token)
        bias = score_bias(q, distance, context)
        return self.attend(q, self.share_heads(k), self.share_heads(v), visible, bias)

    def visible(self, distance: Tensor, is_token: Tensor | None) -> Tensor | None:
        """A key must be a token and no padding, be seen by this variant, and not lie in the future."""
        visible = both(is_token, self.sees(distance))
        if self.causal:
            visible = both(visible, distance <= 0)
        return visible

    def remember(self, k: Tensor, v: Tensor, cache: Cache) -> tuple[Tensor, Tensor]:
        if "k" in cache:
            k = torch.cat([cache["k"], k], dim=2)
            v = torch.cat([cache["v"], v], dim=2)
        cache.update(k=k, v=v)
        return k, v

    def share_heads(self, x: Tensor) -> Tensor:
        """Grouped heads (Ainslie et al. 2023): neighbouring query heads read the same keys and values."""
        group = self.config.heads // x.shape[1]
        return x if group == 1 else x.repeat_interleave(group, dim=1)
