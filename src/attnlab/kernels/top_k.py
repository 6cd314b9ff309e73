"""`topk` of long rows. On a CPU, PyTorch's own looks at one element at a time, while its maximum is vectorised."""

import torch
from torch import Tensor

BLOCK = 64


def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`x.topk(k)` for x (R, N). The k largest elements lie in the k blocks that have the largest maxima."""
    blocks = x.shape[1] // BLOCK
    if not x.is_cpu or blocks <= k:
        return x.topk(k)
    maxima = x[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)).amax(dim=2)  # (R, blocks)
    starts = BLOCK * maxima.topk(k, sorted=False).indices  # (R, k)
    in_blocks = (starts[..., None] + torch.arange(BLOCK)).flatten(1)
    after_blocks = torch.arange(blocks * BLOCK, x.shape[1]).expand(len(x), -1)
    candidates = torch.cat([in_blocks, after_blocks], dim=1)
    values, chosen = x.gather(1, candidates).topk(k)
    return values, candidates.gather(1, chosen)
