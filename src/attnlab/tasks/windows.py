"""Tasks that read a split as one stream of tokens, cut into windows of `data.max_length`."""

import numpy as np

from attnlab.data.batching import Stream, random_stream
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.tasks.base import Task

COUNTED_AT_ONCE = 2**22  # tokens; NumPy copies what it counts


class Windowed(Task):
    columns = ("text",)
    metrics = {"perplexity": "lower", "accuracy": "higher"}
    corpus = "pydoc"

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        tokens = len(split.source.ids)
        if tokens == 0:
            raise UserError("A split has no tokens. Check data.word_pattern, or give more text.")
        count = max(1, tokens // self.max_length - 1) if training else -(-tokens // self.max_length)
        return np.full(count, min(self.max_length, tokens))

    def starts(self, split: Split, indices: np.ndarray, epoch: int | None) -> list[int]:
        """Evaluation covers every token once. Training leaves some slack, to shift its windows in each epoch."""
        offset = 0
        if epoch is not None:
            tokens = len(split.source.ids)
            slack = max(0, tokens - max(1, tokens // self.max_length - 1) * self.max_length)
            offset = int(random_stream(Stream.WINDOWS, self.config.seed, epoch).integers(slack + 1))
        return list(offset + indices * self.max_length)

    def training_counts(self, train: Split) -> np.ndarray:
        ids = train.source.ids
        pieces = np.split(ids, range(COUNTED_AT_ONCE, len(ids), COUNTED_AT_ONCE))
        return np.sum([np.bincount(piece, minlength=self.tokenizer.size) for piece in pieces], axis=0)

    def truncated(self, split: Split, training: bool) -> int:
        return 0
