"""The best continuations of a beam, without a slow `topk` over the whole vocabulary of every hypothesis."""

import torch
from torch import Tensor
from torch.nn import functional as F

BLOCK = 32  # tokens


def suits_blocks(token_scores: Tensor, count: int) -> bool:
    return token_scores.is_cpu and token_scores.shape[-1] > count * BLOCK


def best_extensions_by_block(token_scores: Tensor, so_far: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """`best_extensions`. The best `count` tokens lie in the best `count` blocks, and a maximum is quick to find."""
    vocab_size = token_scores.shape[-1]
    if vocab_size % BLOCK:
        token_scores = F.pad(token_scores, (0, -vocab_size % BLOCK), value=-torch.inf)
    # A block has every N-th token, because a maximum across rows is vectorised and one along a short row is not.
    blocks = token_scores.unflatten(-1, (BLOCK, -1))  # (R, W, BLOCK, N)
    stride = blocks.shape[-1]
    chosen = (blocks.amax(dim=2) + so_far[..., None]).flatten(1).topk(count, sorted=False).indices  # (R, count)
    parent = chosen // stride
    block = chosen % stride

    each_row = torch.arange(len(blocks))[:, None]
    candidates = blocks[each_row, parent, :, block] + so_far[each_row, parent, None]  # (R, count, BLOCK)
    scores, index = candidates.flatten(1).topk(count)
    token = block[each_row, index // BLOCK] + index % BLOCK * stride
    return scores, parent[each_row, index // BLOCK], token.clamp(max=vocab_size - 1)  # padding scores -inf
