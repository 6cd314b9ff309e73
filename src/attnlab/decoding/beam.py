"""Beam search. A hypothesis scores log P / ((5 + length) / 6)^alpha (Wu et al. 2016), as in the paper."""

from itertools import count

import torch
from torch import Tensor

from attnlab.decoding.request import Request
from attnlab.kernels.top_k import top_k


def length_penalty(length: Tensor | int, alpha: float) -> Tensor | float:
    return ((5 + length) / 6) ** alpha


def beam_search(request: Request, width: int, alpha: float) -> list[list[int]]:
    """A row's result does not depend on the others. R: rows still searched; W: hypotheses alive in each."""
    state = request.model.start(request.source)
    tokens = request.prompt
    device = tokens.device
    rows = torch.arange(len(tokens), device=device)  # (R,)
    alive = tokens.new_empty(len(rows), 1, 0)  # (R, W, length)
    log_probability = torch.zeros(len(rows), 1, device=device)  # (R, W)
    best_score = torch.full((len(rows),), -torch.inf, device=device)
    best: list[list[int]] = [[] for _ in rows]

    for length in count(1):
        # Twice the width, so that W candidates go on even if every hypothesis has an ending among them.
        extended = request.next_logits(tokens, state).log_softmax(dim=-1).unflatten(0, (len(rows), -1))
        vocab_size, parents_a_row = extended.shape[-1], alive.shape[1]
        extended = extended.add_(log_probability[..., None]).flatten(1)
        scores, index = top_k(extended, min(2 * width, extended.shape[1]))
        parent, token = index // vocab_size, index % vocab_size
        each_row = torch.arange(len(rows), device=device)[:, None]
        candidates = torch.cat([alive[each_row, parent], token[..., None]], dim=-1)

        limits = request.limits[rows]
        ended = (token == request.end) | (limits == length)[:, None]
        score, winner = (scores / length_penalty(length, alpha)).masked_fill(~ended, -torch.inf).max(dim=1)
        improved = (score > best_score[rows]).nonzero()[:, 0]
        best_score[rows[improved]] = score[improved]
        for row, ids in zip(rows[improved].tolist(), candidates[improved, winner[improved]].tolist(), strict=True):
            best[row] = ids[:-1] if ids[-1] == request.end else ids

        # log P only falls, so no hypothesis can beat its present log P under the penalty of the greatest length.
        log_probability, kept = scores.masked_fill(ended, -torch.inf).topk(min(width, scores.shape[1]))
        hopeful = (log_probability[:, 0] / length_penalty(limits, alpha) > best_score[rows]).nonzero()[:, 0]
        if len(hopeful) == 0:
            break
        cache_row = each_row * parents_a_row + parent  # of each candidate's parent
        state.select(cache_row[each_row, kept][hopeful].flatten(), hopeful if len(hopeful) < len(rows) else None)
        rows = rows[hopeful]
        log_probability = log_probability[hopeful]
        alive = candidates[each_row, kept][hopeful]
        tokens = alive[..., -1].reshape(-1, 1)
    return best
