"""Window, strided and linear attention on long inputs, block by block, so that no (T, T) matrix is formed.

Each is tested equal to its definition in model/variants.py. N is the number of blocks and L their length.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.kernels.fused_attention import FusedAttention
from attnlab.model.attention import Attention
from attnlab.model.cache import Cache
from attnlab.model.context import Context
from attnlab.model.variants import LinearAttention, Strided, Window

LINEAR_BLOCK = 64


class BlockwiseWindow(Window, FusedAttention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        if q.shape[2] <= 4 * self.config.window or not _suits_blocks(self, context):
            return super().forward(q, k, v, context)
        return window_attention(self, q, *_keys_and_values(self, k, v, context), context, self.config.window)

    def remember(self, k: Tensor, v: Tensor, cache: Cache) -> tuple[Tensor, Tensor]:
        """Keys outside the window are never seen again."""
        k, v = super().remember(k, v, cache)
        cache.update(k=k[:, :, -self.config.window :], v=v[:, :, -self.config.window :])
        return k, v


class BlockwiseStrided(Strided, FusedAttention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        if q.shape[2] <= 8 * self.config.stride or not _suits_blocks(self, context):
            return super().forward(q, k, v, context)
        return strided_attention(self, q, *_keys_and_values(self, k, v, context), context, self.config.stride)


class BlockwiseLinear(LinearAttention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, context: Context) -> Tensor:
        if self.recorded is not None:
            return super().forward(q, k, v, context)
        with torch.autocast(q.device.type, enabled=False):  # the sums overflow fp16
            q, k = self.phi(q), self.phi(self.share_heads(k))
            if not self.causal:
                k = k * ~context.padding_mask[:, None, :, None]
            return linear_attention(q, k, self.share_heads(v).to(q.dtype), self.causal, context.cache).to(v.dtype)


def window_attention(variant: Attention, q: Tensor, k: Tensor, v: Tensor, context: Context, size: int) -> Tensor:
    """Each block of queries attends to its own block of keys and to the neighbouring ones."""
    batch, length = len(q), q.shape[2]
    q, k, v, exists = (_blocks(x, size) for x in (q, k, v, _exists(variant, context)))
    k, v, exists = (_with_neighbours(x, variant.causal).flatten(0, 1) for x in (k, v, exists))
    q = q.flatten(0, 1)  # (B N, H, L, K)
    distance = _near_distance(size, k)
    output = variant.attend(q, k, v, variant.visible(distance, exists.mT), context.position_encoding.bias(q, distance))
    return _joined(output.unflatten(0, (batch, -1)), length)


def strided_attention(variant: Attention, q: Tensor, k: Tensor, v: Tensor, context: Context, stride: int) -> Tensor:
    """Write the text in rows of `stride` tokens: a query sees its neighbourhood and its column."""
    batch, length = len(q), q.shape[2]
    q, k, v, exists = (_blocks(x, stride) for x in (q, k, v, _exists(variant, context)))  # (B, N, H, L, K)

    def scores(q: Tensor, k: Tensor, exists: Tensor, distance: Tensor, wanted: Tensor) -> Tensor:
        q, k, exists = q.flatten(0, 1), k.flatten(0, 1), exists.flatten(0, 1)
        result, bias = (q * variant.scale) @ k.mT, context.position_encoding.bias(q, distance)
        result = result if bias is None else result + bias
        visible = variant.visible(distance, exists.mT & wanted)
        assert visible is not None
        return result.masked_fill(~visible, torch.finfo(result.dtype).min).unflatten(0, (batch, -1))

    near_k, near_v, near_exists = (_with_neighbours(x, variant.causal) for x in (k, v, exists))
    distance = _near_distance(stride, near_k)
    near = scores(q, near_k, near_exists, distance, distance.abs() < stride)  # (B, N, H, L, 2L or 3L)

    column_q, column_k, column_v, column_exists = (x.transpose(1, 3) for x in (q, k, v, exists))  # (B, L, H, N, K)
    position = torch.arange(q.shape[1], device=q.device) * stride
    distance = position - position[:, None]
    far = scores(column_q, column_k, column_exists, distance, distance != 0).transpose(1, 3)  # (B, N, H, L, N)

    weights = variant.dropout(torch.cat([near, far], dim=-1).softmax(dim=-1)).to(v.dtype)
    near, far = weights.split([near.shape[-1], far.shape[-1]], dim=-1)
    return _joined(near @ near_v + (far.transpose(1, 3) @ column_v).transpose(1, 3), length)


def linear_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, cache: Cache | None) -> Tensor:
    """(q_i . sum_j k_j v_j^T) / (q_i . sum_j k_j), for q and k that are positive."""
    v = F.pad(v, (0, 1), value=1.0)  # the column of ones yields the denominator
    if causal:
        length = q.shape[2]
        q, k, v = (_blocks(x, min(LINEAR_BLOCK, length)) for x in (q, k, v))  # (B, N, H, L, K)
        block_sums = k.mT @ v  # (B, N, H, K, V + 1)
        earlier = cache["sum"] if cache and "sum" in cache else torch.zeros_like(block_sums[:, :1])
        sums = torch.cat([earlier, block_sums], dim=1).cumsum(dim=1)
        if cache is not None:
            cache["sum"] = sums[:, -1:]
        output = _joined(q @ sums[:, :-1] + (q @ k.mT).tril() @ v, length)
    else:
        output = q @ (k.mT @ v)
    return output[..., :-1] / output[..., -1:].clamp(min=1e-12)


def _suits_blocks(variant: Attention, context: Context) -> bool:
    """Not with earlier tokens, and not where the whole (T, S) matrix is given or wanted."""
    return not context.cache and context.switch_bias is None and variant.recorded is None


def _keys_and_values(variant: Attention, k: Tensor, v: Tensor, context: Context) -> tuple[Tensor, Tensor]:
    if context.cache is not None:  # the first tokens of a generation
        k, v = variant.remember(k, v, context.cache)
    return variant.share_heads(k), variant.share_heads(v)


def _exists(variant: Attention, context: Context) -> Tensor:
    """(B, 1, T, 1), so that it can be cut into blocks like the keys."""
    return (torch.ones_like(context.padding_mask) if variant.causal else ~context.padding_mask)[:, None, :, None]


def _blocks(x: Tensor, size: int) -> Tensor:
    """(B, H, T, K) -> (B, N, H, L, K), padded with zeros."""
    return F.pad(x, (0, 0, 0, -x.shape[2] % size)).unflatten(2, (-1, size)).transpose(1, 2)


def _joined(x: Tensor, length: int) -> Tensor:
    return x.transpose(1, 2).flatten(2, 3)[:, :, :length]


def _with_neighbours(x: Tensor, causal: bool) -> Tensor:
    """(B, N, H, L, K) -> (B, N, H, 3L, K): the block before, the block itself and, unless causal, the block after."""
    padded = F.pad(x, (0, 0, 0, 0, 0, 0, 1, 1))
    return torch.cat([padded[:, :-2], x] if causal else [padded[:, :-2], x, padded[:, 2:]], dim=3)


def _near_distance(size: int, keys: Tensor) -> Tensor:
    position = torch.arange(keys.shape[-2], device=keys.device)
    return position - position[size : 2 * size, None]
