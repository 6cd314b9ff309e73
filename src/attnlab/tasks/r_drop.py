"""R-Drop (Liang et al. 2021) wraps a task's loss: two passes with different dropout must also agree with each other."""

from dataclasses import replace

import torch

from attnlab.kernels.chunked_loss import chunked_cross_entropy, suits_chunks
from attnlab.model.base import Model
from attnlab.model.loss import Loss, plain_cross_entropy
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch


def r_drop_loss(task: Task, model: Model, batch: Batch) -> Loss:
    """(CE(p) + CE(q) + alpha * (KL(p || q) + KL(q || p)) / 2) / 2, where alpha is `train.r_drop`.

    This is the paper's objective, halved so that it is as large as that of one pass.
    """
    train = task.config.train
    twice = replace(batch, inputs=tuple(torch.cat([tokens, tokens]) for tokens in batch.inputs), scored=None)
    hidden = task.hidden(model, twice).unflatten(0, (2, -1))
    hidden = hidden if batch.scored is None else hidden.index_select(1, batch.scored)  # (2, N, D)
    pairs, targets = hidden.transpose(0, 1).flatten(0, 1), batch.targets[:, None].expand(-1, 2).flatten()

    if model.chunks_loss and suits_chunks(model.head):
        both = chunked_cross_entropy(pairs, model.head, targets, train.label_smoothing, train.r_drop / 2)
        return Loss(both.objective / 2, both.nll / 2)
    logits = model.head(pairs).float()
    both, probabilities = plain_cross_entropy(logits, targets, train.label_smoothing), logits.softmax(dim=-1)
    # KL(p || q) + KL(q || p) = sum (p - q)(log p - log q). The normalisers cancel, since p - q sums to 0.
    divergence = ((probabilities[0::2] - probabilities[1::2]) * (logits[0::2] - logits[1::2])).sum()
    return Loss((both.objective + train.r_drop * divergence / 2) / 2, both.nll / 2)
