"""The small batch and the random weights with which a model is checked."""

import numpy as np

from attnlab.data.tokens import Split
from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch

TOKENS = 256  # in a batch


def few_examples(task: Task, split: Split) -> np.ndarray:
    """The longest ones, since a blank line may have no target."""
    lengths = task.lengths(split, training=True)
    count = int(np.clip(TOKENS // max(1, lengths.max()), 1, 16))
    return np.argsort(-lengths.astype(int), kind="stable")[:count]


def small_batch(task: Task, split: Split) -> Batch:
    return task.collate(split, few_examples(task, split), 0)


def randomise(model: Model, names: list[str] | None = None) -> None:
    """A gate that starts at zero would hide what is behind it."""
    for name, parameter in model.named_parameters():
        if not parameter.is_floating_point() or not parameter.numel() or (names and name not in names):
            continue
        if parameter.squeeze().ndim > 1:
            parameter.detach().normal_(std=parameter[0].numel() ** -0.5)
        elif name.endswith(".bias"):
            parameter.detach().normal_(std=0.1)
        else:  # a gate, a gain or a rate of decay, for which any number between 0 and 1 is valid
            parameter.detach().uniform_(0.3, 0.9)
