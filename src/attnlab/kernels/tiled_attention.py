"""Attention with dropout on a CPU, a few heads at a time, so that their (T, S) weights stay in the cache.

N is the number of heads in the whole batch, B H.
"""

from typing import Any

import torch
from torch import Tensor

from attnlab.kernels.cheap_dropout import Coins
from attnlab.kernels.onednn import batched_products

TILE_WEIGHTS = 2**18  # 1 MB in fp32


def tiled_attention(q: Tensor, k: Tensor, v: Tensor, scale: float, visible: Tensor | None, rate: float) -> Tensor:
    """`attention` without a bias. It drops the same weights as `cheap_dropout` would."""
    coins, heads = Coins(rate), q.shape[:2]
    factor, mask = q.new_tensor(coins.scale), None
    if visible is not None and not visible.all():
        sees_any = visible.any(dim=-1, keepdim=True)
        mask = torch.where(visible | ~sees_any, 0.0, -torch.inf).to(q.dtype)
        factor, mask = factor * sees_any, mask.expand(*heads, *torch.atleast_2d(mask).shape[-2:]).flatten(0, 1)
    output = _TiledAttention.apply(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), scale, mask, coins)
    return output.unflatten(0, heads) * factor


def _tiles(weights: Tensor) -> list[slice]:
    size = 4 * max(1, TILE_WEIGHTS // weights[0].numel() // 4)  # a multiple of four wastes no random bits
    return [slice(start, start + size) for start in range(0, len(weights), size)]


class _TiledAttention(torch.autograd.Function):
    """With weights P and kept weights D = P keep, the scores' gradient is D (dO V^T) - P sum(dO O)."""

    @staticmethod
    @batched_products()
    def forward(context: Any, q: Tensor, k: Tensor, v: Tensor, scale: float, mask: Tensor | None, coins: Coins) -> Any:
        weights, output = q.new_empty(*q.shape[:2], k.shape[1]), q.new_empty(*q.shape[:2], v.shape[2])
        context.keeps, context.scale = [], scale
        for tile in _tiles(weights):
            p = weights[tile]
            added, beta = (p, 0) if mask is None else (mask[tile], 1)
            torch.softmax(torch.baddbmm(added, q[tile], k[tile].mT, beta=beta, alpha=scale, out=p), dim=-1, out=p)
            context.keeps.append(torch.from_numpy(coins.toss(p.shape)))
            torch.bmm(context.keeps[-1].to(p.dtype).mul_(p), v[tile], out=output[tile])
        context.save_for_backward(q, k, v, weights, output)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    @batched_products()
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, weights, output = context.saved_tensors
        q_gradient, k_gradient, v_gradient = (x.new_empty(x.shape) for x in (q, k, v))
        expected = (gradient * output).sum(dim=-1, keepdim=True)
        for tile, keep in zip(_tiles(weights), context.keeps, strict=True):
            p, above = weights[tile], gradient[tile]
            kept = keep.to(p.dtype).mul_(p)
            torch.bmm(kept.mT, above, out=v_gradient[tile])
            scores = torch.bmm(above, v[tile].mT).mul_(kept).addcmul_(p, expected[tile], value=-1)
            torch.bmm(scores, k[tile], out=q_gradient[tile])
            torch.bmm(scores.mT, q[tile], out=k_gradient[tile])
        return q_gradient.mul_(context.scale), k_gradient.mul_(context.scale), v_gradient, None, None, None
