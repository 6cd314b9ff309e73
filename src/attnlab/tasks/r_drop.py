"""R-Drop (Liang et al. 2021) wraps a task's loss: two passes with different dropout must also agree with each other."""

from dataclasses import replace

import torch

from attnlab.kernels.chunked_loss import chunk_rows
from attnlab.model.base import Model
from attnlab.model.loss import Loss, plain_cross_entropy
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch


def r_drop_loss(task: Task, model: Model, batch: Batch) -> Loss:
    """(CE(p) + CE(q) + alpha * (KL(p || q) + KL(q || p)) / 2) / 2, where alpha is `train.r_drop`.

    This is the paper's objective, halved so that it is as large as that of one pass.
    """
    train = task.config.train
    twice = replace(batch, inputs=tuple(torch.cat([each, each]) for each in batch.inputs), scored=None)
    hidden = task.hidden(model, twice).unflatten(0, (2, -1))
    hidden = hidden if batch.scored is None else hidden.index_select(1, batch.scored)  # (2, N, D)

    rows = chunk_rows(model.head.out_features) // 2 if hidden.is_cpu else hidden.shape[1]  # so logits fit a CPU's cache
    objective = nll = hidden.new_zeros((), dtype=torch.float32)
    for states, targets in zip(hidden.split(rows, dim=1), batch.targets.split(rows), strict=True):
        logits = model.head(states.flatten(0, 1)).float()
        own = plain_cross_entropy(logits, targets.repeat(2), train.label_smoothing)
        (a, b), (p, q) = logits.chunk(2), logits.softmax(dim=-1).chunk(2)
        # KL(p || q) + KL(q || p) = sum (p - q)(log p - log q). The normalisers cancel, since p - q sums to 0.
        divergence = ((p - q) * (a - b)).sum()
        objective, nll = objective + own.objective + train.r_drop * divergence / 2, nll + own.nll
    return Loss(objective / 2, nll / 2)
