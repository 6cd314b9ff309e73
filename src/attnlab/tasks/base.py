"""What every task offers to the training loop, and what they share."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from attnlab.config.schema import DecodeConfig, RunConfig
from attnlab.data.batching import evaluation_batches
from attnlab.data.store import other_answers
from attnlab.data.tokenizer import Tokenizer
from attnlab.data.tokens import Split
from attnlab.decoding.sampling import likeliest
from attnlab.errors import UserError
from attnlab.kernels import accelerate
from attnlab.kernels.chunked_loss import chunk_rows, chunked_cross_entropy, suits_chunks
from attnlab.metrics import best_score
from attnlab.model import build_model
from attnlab.model.base import PADDING, Model
from attnlab.model.loss import Loss, plain_cross_entropy
from attnlab.tasks.batch import Batch
from attnlab.tasks.limits import Limits
from attnlab.tasks.trivial import fixed_outputs, unigram_scores

log = logging.getLogger("attnlab")
MOST_COUNTED_TOKENS = 2_000_000  # of the training split, for a unigram model


@dataclass
class Evaluation:
    metrics: dict[str, float]
    predictions: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    signatures: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    other_references: list[list[str]] = field(default_factory=list)  # equally right; empty if no example has any

    def all_references(self) -> list[list[str]]:
        others = self.other_references or [[]] * len(self.references)
        return [[first, *map(one_line, more)] for first, more in zip(self.references, others, strict=True)]


@dataclass(frozen=True)
class Prediction:
    text: str
    probabilities: dict[str, float] | None = None  # by label
    ids: tuple[int, ...] | None = None  # the tokens that were generated; encoding `text` again can give others
    is_cut: bool = False  # it reached the limit on its length before it ended


class Task:
    """A task declares what it reads and how it is scored, and defines `collate` and `predict`."""

    columns: ClassVar[tuple[str, ...]] = ()  # the usual names of the source's column and, if it has one, the target's
    architectures: ClassVar[tuple[str, ...]] = ()  # the usual one first
    metrics: ClassVar[dict[str, str]] = {}  # whether "higher" or "lower" is better; the headline one first
    recipe: ClassVar[dict[str, Any]] = {}  # values of config keys that it needs, unless the user types others

    labelled = False  # True: the target is the name of a class
    has_source = False  # True: an encoder reads the source and a decoder writes the target
    selection = "loss"  # picks the weights by default; scores that need decoding would slow each validation
    keys: ClassVar[tuple[str, ...]] = ()  # the config keys that apply only to some tasks, and to this one
    usual_metrics: ClassVar[dict[str, str]] = {
        "loss": "lower", "perplexity": "lower", "accuracy": "higher", "unknown_rate": "lower",
    }  # fmt: skip
    other_metrics: ClassVar[dict[str, str]] = {}  # reported too, but they cannot pick the weights
    stand_ins: ClassVar[dict[str, str]] = {}  # an architecture that may be asked for -> the one that then runs
    corpus = "file"  # suggested in messages

    def __init__(
        self, config: RunConfig, tokenizer: Tokenizer, labels: tuple[str, ...], target_language: str | None
    ) -> None:
        self.config = config
        self.tokenizer = tokenizer
        self.labels = labels
        self.target_language = target_language
        self.max_length = config.data.max_length
        self.has_source = config.has_source
        self.limits = Limits()

    # Each task defines these.

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        """`epoch` is None in evaluation, where no target is cut and nothing depends on the seed."""
        raise NotImplementedError

    def predict(
        self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0
    ) -> Sequence[Prediction | str]:
        """An output for each text."""
        raise NotImplementedError

    # These suit most tasks as they are.

    def fit_limits(self, splits: dict[str, Split]) -> None:
        """Called once before training, to set `limits` from the text."""

    @property
    def target_length(self) -> int:
        """The most tokens of a target that training reads."""
        return self.config.data.max_target_length or self.limits.target_length or self.max_length

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        """The padded length that each example needs in a batch."""
        return split.source.lengths.clip(0, self.max_length)

    def view(self, text: str, output: list[int]) -> dict[str, list[int]]:
        """The ids that the `encoder` and the `decoder` read for one input and its output, for attention maps."""
        rows = *self.tokenizer.encode([text]), output
        source, target = (row[: self.max_length] or [self.tokenizer.pad] for row in rows)
        return {"encoder": source, "decoder": target} if self.has_source else {self.config.model.architecture: source}

    @property
    def longest_input(self) -> int:
        return self.max_length

    def build_model(self) -> Model:
        shape = replace(self.config.model, max_positions=self.config.model.max_positions or self.longest_input)
        model = build_model(shape, self.tokenizer.size, self.has_source, len(self.labels) or None)
        model.padding = PADDING if self.tokenizer.has_padding and self.tokenizer.pad == PADDING else -1
        return accelerate(model)

    def truncated(self, split: Split, training: bool) -> int:
        """How many examples are cut."""
        cut = split.source.lengths > self.max_length
        if training and split.target is not None:
            cut |= split.target.lengths > self.target_length
        return int(cut.sum())

    def encode(self, texts: list[str]) -> list[list[int]]:
        """A user's inputs, cut like those in training."""
        rows = self.tokenizer.encode(texts)
        cut = sum(len(row) > self.max_length for row in rows)
        if cut:
            log.warning(
                f"{cut} of {len(rows)} inputs are cut to their first {self.max_length} tokens (data.max_length)."
            )
        self.warn_of_unknown_text(rows)
        return [row[: self.max_length] for row in rows]

    def warn_of_unknown_text(self, rows: list[list[int]]) -> None:
        unknown = sum(self.tokenizer.unknown in row for row in rows)
        if unknown:
            log.warning(f"{unknown} of {len(rows)} inputs have text outside the vocabulary, which is read as [UNK].")

    def hidden(self, model: Model, batch: Batch) -> Tensor:
        """The states that predict `batch.targets`, as (N, D)."""
        hidden = model(*batch.inputs).flatten(0, -2)
        return hidden if batch.scored is None else hidden.index_select(0, batch.scored)

    def loss(self, model: Model, batch: Batch) -> Loss:
        """Summed over `batch.targets`."""
        hidden, smoothing = self.hidden(model, batch), self.config.train.label_smoothing
        if model.chunks_loss and suits_chunks(model.head):
            return chunked_cross_entropy(hidden, model.head, batch.targets, smoothing)
        return plain_cross_entropy(model.head(hidden), batch.targets, smoothing)

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        """Without `decode`, only the metrics that need no search."""
        nll = 0.0
        correct = unknown = count = 0
        for logits, targets in self.scored_logits(model, split):
            nll += float(torch.nn.functional.cross_entropy(logits, targets, reduction="sum"))
            is_known = targets != self.tokenizer.unknown
            correct += int((likeliest(logits) == targets)[is_known].sum())  # [UNK] is never the right word
            unknown += int((~is_known).sum())
            count += len(targets)
        loss = nll / count
        perplexity = math.exp(loss) if loss < 700 else math.inf
        metrics = {"loss": loss, "perplexity": perplexity, "accuracy": correct / count}
        if unknown:
            metrics["unknown_rate"] = unknown / count
        evaluation = Evaluation(metrics)
        if decode is not None and split.target is not None:
            evaluation.predictions = [one_line(text) for text in self.outputs(model, split, decode)]
            evaluation.references = [one_line(text) for text in split.texts["target"].to_pylist()]
            evaluation.other_references = other_answers(split.texts)
            self.score(evaluation)
        return evaluation

    def outputs(self, model: Model, split: Split, decode: DecodeConfig) -> list[str]:
        """The model's text for each example."""
        return [output.text for output in self.predictions(model, split.texts["source"].to_pylist(), decode)]

    def score(self, evaluation: Evaluation) -> None:
        """Add those of `metrics` that are registered functions of the predictions and the references."""
        for metric in self.config.parts("metric"):
            predictions, answers = evaluation.predictions, evaluation.all_references()
            if metric.trait("minds_case") and self.tokenizer.lowercases:  # such a model can write no capital letter
                predictions = [text.lower() for text in predictions]
                answers = [[text.lower() for text in choices] for choices in answers]
            evaluation.metrics[metric.name] = best_score(metric, predictions, answers)

    def predictions(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        outputs = self.predict(model, texts, decode, seed)
        return [Prediction(output) if isinstance(output, str) else output for output in outputs]

    def scored_logits(self, model: Model, split: Split) -> Iterator[tuple[Tensor, Tensor]]:
        for indices in evaluation_batches(self.lengths(split, training=False)):
            batch = self.collate(split, indices, None).to(model.device)
            hidden, size = self.hidden(model, batch), chunk_rows(model.head.out_features)
            for rows, targets in zip(hidden.split(size), batch.targets.split(size), strict=True):
                yield model.head(rows).float(), targets

    def trivial_scores(self, train: Split, trained: np.ndarray, split: Split) -> dict[str, float]:
        """Of a predictor that ignores its input. `trained` is the result of `training_counts`."""
        scores = unigram_scores(trained, self.target_counts(split), self.tokenizer.unknown)
        return scores if split.target is None else scores | self.fixed_output_scores(train, split)

    def fixed_output_scores(self, train: Split, split: Split) -> dict[str, float]:
        """For each metric, the best score of giving one and the same output for every input."""
        references = [one_line(text) for text in split.texts["target"].to_pylist()]
        others = other_answers(split.texts)
        best: dict[str, float] = {}
        for output in fixed_outputs(train, references):
            evaluation = Evaluation({}, [one_line(output)] * len(references), references, other_references=others)
            with suppress(UserError):  # a user's metric may refuse an output that does not fit its input
                self.score(evaluation)
            for name, value in evaluation.metrics.items():
                better = min if self.config.direction(name) == "lower" else max
                best[name] = better(value, best.get(name, value))
        return best

    def training_counts(self, train: Split) -> np.ndarray:
        """How often each token or class is a target in training. A large split is sampled."""
        tokens = int(self.lengths(train, training=False).sum())
        return self.target_counts(train, every=tokens // MOST_COUNTED_TOKENS + 1)

    def target_counts(self, split: Split, every: int = 1) -> np.ndarray:
        batches = evaluation_batches(self.lengths(split, training=False)[::every])
        targets = [self.collate(split, indices * every, None).targets for indices in batches]
        return np.bincount(torch.cat(targets).numpy(), minlength=len(self.labels) or self.tokenizer.size)

    def limit_notice(self, decode: DecodeConfig) -> str | None:
        """What to tell the user if outputs cannot be as long as `decode` allows."""
        return None

    def as_probe(self, text: str) -> str:
        """An input for the samples that each run saves."""
        return text

    def stream(self, model: Model, text: str, decode: DecodeConfig, seed: int = 0) -> Iterator[Prediction]:
        """The output so far, again and again as it grows."""
        yield self.predictions(model, [text], decode, seed)[0]


def one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
