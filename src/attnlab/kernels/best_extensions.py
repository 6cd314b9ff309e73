"""The best continuations of a beam, without a slow `topk` over the whole vocabulary of every hypothesis."""

import torch
from torch import Tensor
from torch.nn import functional as F

BLOCKS = 160  # a multiple of 32 suits the vector instructions, and this one divides 4,000 and 8,000


def suits_blocks(token_scores: Tensor, count: int) -> bool:
    return token_scores.is_cpu and token_scores.shape[-1] >= 2 * BLOCKS and count < BLOCKS // 2


def best_extensions_by_block(token_scores: Tensor, so_far: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """`best_extensions`. The best `count` tokens lie in the best `count` blocks, and a maximum is quick to find."""
    vocab_size = token_scores.shape[-1]
    if vocab_size % BLOCKS:
        token_scores = F.pad(token_scores, (0, -vocab_size % BLOCKS), value=-torch.inf)
    blocks = token_scores.unflatten(-1, (-1, BLOCKS))  # (R, W, N, BLOCKS); token t is in block t % BLOCKS
    chosen = (blocks.amax(dim=2) + so_far[..., None]).flatten(1).topk(count, sorted=False).indices  # (R, count)
    parent = chosen // BLOCKS
    block = chosen % BLOCKS

    each_row = torch.arange(len(blocks))[:, None]
    candidates = blocks[each_row, parent, :, block] + so_far[each_row, parent, None]  # (R, count, N)
    scores, index = candidates.flatten(1).topk(count)
    which = index // blocks.shape[2]
    token = block[each_row, which] + index % blocks.shape[2] * BLOCKS
    return scores, parent[each_row, which], token.clamp(max=vocab_size - 1)  # the padding scores -inf
