"""Which examples go together. An epoch's batches are a pure function of lengths, seed and epoch."""

from enum import IntEnum

import numpy as np

from attnlab.config.schema import TrainConfig

EVALUATION_TOKENS = 2048


class Stream(IntEnum):
    """Separate sources of randomness, so that a change to one, such as dropout, leaves the others as they were."""

    ORDER = 0
    WINDOWS = 1
    MASKS = 2
    EVALUATION = 3
    DROPOUT = 4
    MERGES = 5


def random_stream(stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng([stream, *keys])


def epoch_batches(lengths: np.ndarray, train: TrainConfig, seed: int, epoch: int) -> list[np.ndarray]:
    """Every example once. With bucketing, a batch holds examples of similar length, so it has little padding."""
    random = random_stream(Stream.ORDER, seed, epoch)
    order = random.permutation(len(lengths))
    if train.bucketing:
        order = order[np.argsort(lengths[order], kind="stable")]
    if train.batch_tokens:
        batches = _cut_by_tokens(order, lengths, train.batch_tokens)
    else:
        batches = np.split(order, range(train.batch_size or 1, len(order), train.batch_size or 1))
    return [batches[index] for index in random.permutation(len(batches))]


def evaluation_batches(lengths: np.ndarray, tokens: int = EVALUATION_TOKENS) -> list[np.ndarray]:
    return _cut_by_tokens(np.argsort(lengths, kind="stable"), lengths, tokens)


def _cut_by_tokens(order: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Rows times the longest row stays within `tokens`; a row that is longer than that goes alone."""
    ordered = np.maximum(lengths[order], 1)
    batches, start = [], 0
    while start < len(order):
        longest = np.maximum.accumulate(ordered[start : start + tokens // ordered[start]])
        size = max(1, int(np.sum(longest * np.arange(1, len(longest) + 1) <= tokens)))
        batches.append(order[start : start + size])
        start += size
    return batches
