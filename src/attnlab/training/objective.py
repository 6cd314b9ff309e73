"""What one batch costs: the task's loss, and what parts of the model add to it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from attnlab.model.base import Model
from attnlab.model.loss import Loss
from attnlab.tasks.batch import Batch


class Objective(nn.Module):
    """Model and loss as one module, which is what DistributedDataParallel needs."""

    def __init__(self, model: Model, loss: Callable[[Model, Batch], Loss]) -> None:
        super().__init__()
        self.model = model
        self.loss = loss

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        """The objective, the plain loss and the parts' auxiliary loss, each summed over the targets."""
        added: list[Tensor] = []
        self.model.losses = added
        try:
            loss = self.loss(self.model, batch)
        finally:
            self.model.losses = None
        if not added:
            return loss.objective, loss.nll, None
        auxiliary = torch.stack(added).float().sum() * len(batch.targets)
        return loss.objective + auxiliary, loss.nll, auxiliary.detach()
