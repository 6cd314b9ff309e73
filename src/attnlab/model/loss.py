"""Cross-entropy, with label smoothing."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass
class Loss:
    """Sums, not means: the loop divides once, across accumulation and processes."""

    objective: Tensor  # what is minimised
    nll: Tensor  # the plain negative log-likelihood, which is what is reported


def plain_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Loss:
    """The target has probability 1 - smoothing, and the rest is spread over all classes."""
    log_probabilities = logits.log_softmax(dim=-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    nll = F.nll_loss(log_probabilities, targets, reduction="sum")
    if not smoothing:
        return Loss(nll, nll.detach())
    objective = (1 - smoothing) * nll - smoothing * log_probabilities.mean(dim=-1).sum()
    return Loss(objective, nll.detach())
