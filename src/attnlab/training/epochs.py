"""The batches of each epoch, made of the training examples that have something to predict."""

import math

import numpy as np

from attnlab.data.batching import epoch_batches
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.tasks.base import Task

SAMPLE = 64  # examples


class Epochs:
    def __init__(self, task: Task, split: Split) -> None:
        self.config = task.config
        lengths = task.lengths(split, training=True)
        self.examples = useful_examples(task, split, lengths)
        self.lengths = lengths[self.examples]
        self.latest: dict[int, list[np.ndarray]] = {}

    def batches(self, epoch: int) -> list[np.ndarray]:
        """The indices of the examples in each batch."""
        if epoch not in self.latest:
            batches = epoch_batches(self.lengths, self.config.train, self.config.seed, epoch)
            self.latest = {epoch: [self.examples[batch] for batch in batches]}
        return self.latest[epoch]

    def total_steps(self) -> int:
        train = self.config.train
        if train.epochs is None:
            return train.max_steps or 0
        if train.batch_tokens and not train.bucketing:  # only then do the epochs differ in their number of batches
            return sum(math.ceil(len(self.batches(epoch)) / train.accumulate) for epoch in range(train.epochs))
        return train.epochs * math.ceil(len(self.batches(0)) / train.accumulate)


def useful_examples(task: Task, split: Split, lengths: np.ndarray) -> np.ndarray:
    """Without blank lines, if the task finds no target in them. They would fill whole batches, and waste steps."""
    is_useful = np.ones(len(lengths), dtype=bool)
    if split.target is None:
        for length in (0, 1):  # a blank line has no token, or only its line break
            blank = np.flatnonzero(lengths == length)
            if len(blank) and not len(task.collate(split, blank[:SAMPLE], 0).targets):
                is_useful[blank] = False
    if not is_useful.any():
        raise UserError(f"task={task.config.task} finds no target in the training split. Check its `collate`.")
    return np.flatnonzero(is_useful)
