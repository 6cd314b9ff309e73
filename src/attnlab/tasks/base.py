"""What every task offers to the training loop, and what they share."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attnlab.config.schema import DecodeConfig, RunConfig
from attnlab.data.batching import evaluation_batches
from attnlab.data.tokenizer import Tokenizer
from attnlab.data.tokens import Split
from attnlab.decoding.sampling import likeliest
from attnlab.model import build_model
from attnlab.model.base import Model
from attnlab.model.loss import Loss, chunk_rows, cross_entropy
from attnlab.tasks.batch import Batch

log = logging.getLogger("attnlab")


@dataclass
class Evaluation:
    metrics: dict[str, float]
    predictions: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    signatures: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Prediction:
    text: str
    probabilities: dict[str, float] | None = None  # by label


class Task:
    has_source = False  # True: an encoder reads the source and a decoder writes the target

    def __init__(
        self, config: RunConfig, tokenizer: Tokenizer, labels: tuple[str, ...], target_language: str | None
    ) -> None:
        self.config, self.tokenizer, self.labels, self.target_language = config, tokenizer, labels, target_language
        self.max_length = config.data.max_length

    # Each task defines these.

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        """The padded length that each example needs in a batch."""
        raise NotImplementedError

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        """`epoch` is None in evaluation, where no target is cut and nothing depends on the seed."""
        raise NotImplementedError

    def predict(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        raise NotImplementedError

    def view(self, text: str, output: str) -> dict[str, list[int]]:
        """The ids that the `encoder` and the `decoder` read for one input and its output, for attention maps."""
        raise NotImplementedError

    # These suit most tasks as they are.

    @property
    def longest_input(self) -> int:
        return self.max_length

    def build_model(self) -> Model:
        shape = replace(self.config.model, max_positions=self.config.model.max_positions or self.longest_input)
        return build_model(shape, self.tokenizer.size, self.has_source, len(self.labels) or None)

    def truncated(self, split: Split, training: bool) -> int:
        """How many examples are cut."""
        cut = split.source.lengths > self.max_length
        if training and split.target is not None:
            cut |= split.target.lengths > self.config.data.target_length
        return int(cut.sum())

    def encode(self, texts: list[str]) -> list[list[int]]:
        """A user's inputs, cut like those in training."""
        rows = self.tokenizer.encode(texts)
        if cut := sum(len(row) > self.max_length for row in rows):
            log.warning(
                f"{cut} of {len(rows)} inputs are cut to their first {self.max_length} tokens (data.max_length)."
            )
        if unknown := sum(self.tokenizer.unknown in row for row in rows):
            log.warning(f"{unknown} of {len(rows)} inputs have text outside the vocabulary, which is read as [UNK].")
        return [row[: self.max_length] for row in rows]

    def hidden(self, model: Model, batch: Batch) -> Tensor:
        """The states that predict `batch.targets`, as (N, D)."""
        hidden = model(*batch.inputs).flatten(0, -2)
        return hidden if batch.scored is None else hidden.index_select(0, batch.scored)

    def loss(self, model: Model, batch: Batch) -> Loss:
        """Summed over `batch.targets`."""
        return cross_entropy(self.hidden(model, batch), model.head, batch.targets, self.config.train.label_smoothing)

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        """Without `decode`, only the metrics that need no search."""
        nll, correct, unknown, count = 0.0, 0, 0, 0
        for logits, targets in self.scored_logits(model, split):
            nll += float(torch.nn.functional.cross_entropy(logits, targets, reduction="sum"))
            correct += int((likeliest(logits) == targets).sum())
            unknown += int((targets == self.tokenizer.unknown).sum())
            count += len(targets)
        loss = nll / count
        perplexity = math.exp(loss) if loss < 700 else math.inf
        metrics = {"loss": loss, "perplexity": perplexity, "accuracy": correct / count}
        return Evaluation(metrics | ({"unknown_rate": unknown / count} if unknown else {}))

    def scored_logits(self, model: Model, split: Split) -> Iterator[tuple[Tensor, Tensor]]:
        for indices in evaluation_batches(self.lengths(split, training=False)):
            batch = self.collate(split, indices, None).to(model.device)
            hidden, size = self.hidden(model, batch), chunk_rows(model.head.out_features)
            for rows, targets in zip(hidden.split(size), batch.targets.split(size), strict=True):
                yield model.head(rows).float(), targets

    def as_probe(self, text: str) -> str:
        """An input for the samples that each run saves."""
        return text

    def stream(self, model: Model, text: str, decode: DecodeConfig, seed: int = 0) -> Iterator[str]:
        """The output so far, again and again as it grows."""
        yield self.predict(model, [text], decode, seed)[0].text
