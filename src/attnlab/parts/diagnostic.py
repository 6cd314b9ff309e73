"""The task of the generated problems that have one right answer. Only the answer counts in the loss and the score."""

import copy
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from attnlab.config.build import changed
from attnlab.config.schema import DecodeConfig, RunConfig
from attnlab.data.sources.generated import generate
from attnlab.data.tokens import Split, encode_split
from attnlab.errors import UserError, counted
from attnlab.model.base import Model
from attnlab.registry import register
from attnlab.tasks.answering import Answering
from attnlab.tasks.base import Evaluation, log
from attnlab.tasks.qa import QuestionAnswering
from attnlab.tasks.seq2seq import SequenceToSequence
from attnlab.tasks.trivial import unigram_loss

FEWEST_EXAMPLES = 50
SCORED_AT_LENGTHS = ("strict_match", "accuracy")


@register("task", "diagnostic")
class Diagnostic(Answering):
    """One task for all three architectures, so that one table can compare them."""

    columns = ("source src input question", "target tgt output answer")
    architectures = ("decoder", "enc_dec", "lstm")
    metrics = {"strict_match": "higher", "accuracy": "higher", "perplexity": "lower"}
    keys = ("decode.beam", "decode.temperature", "data.eval_lengths")
    corpus = "recall"

    def __new__(cls, config: RunConfig | None = None, *others: Any) -> "Diagnostic":
        if cls is Diagnostic and config:
            return super().__new__(TwoStacks if config.has_source else OneStack)
        return super().__new__(cls)

    def fit_limits(self, splits: dict[str, Split]) -> None:
        """An example that is cut has no correct answer, so the answers always fit, and the inputs must."""
        super().fit_limits(splits)
        longest_input = max(_longest(split)[0] for split in splits.values())
        longest_answer = max(_longest(split)[1] for split in splits.values())
        if self.config.data.max_target_length is None and longest_answer > self.max_length:
            self.limits = replace(self.limits, target_length=longest_answer)
        if self.truncated(splits["train"], training=True):
            needed = max(longest_input, longest_answer)
            raise UserError(
                f"The examples have up to {needed} tokens, and an example that is cut has no correct answer. "
                f"Set data.max_length={needed}, and leave out data.max_target_length."
            )
        self._check_other_lengths()

    def truncated(self, split: Split, training: bool) -> int:
        return super().truncated(split, training) if training else 0

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        # Inputs of equal length get the same value. Else bucketing would put all sums with a carry into one batch.
        longest = np.zeros(split.source.lengths.max() + 1, dtype=np.int64)
        np.maximum.at(longest, split.source.lengths, super().lengths(split, training))
        return longest[split.source.lengths]

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        evaluation = super(Diagnostic, self._sized_for(split)).evaluate(model, split, decode)
        if decode is None or split.name is None:
            return evaluation
        uncut = replace(decode, max_new_tokens=None)
        for length in self.config.data.eval_lengths:
            other = self._split_at(length, split.name)
            scores = super(Diagnostic, self._sized_for(other)).evaluate(model, other, uncut).metrics
            evaluation.metrics |= {f"{name}_at_{length}": scores[name] for name in SCORED_AT_LENGTHS}
        return evaluation

    def token_limits(self, split: Split, decode: DecodeConfig) -> np.ndarray:
        return super(Diagnostic, self._sized_for(split)).token_limits(split, decode)

    def training_counts(self, train: Split) -> np.ndarray:
        """Of the answers' symbols, without [END]."""
        assert train.target is not None
        return np.bincount(train.target.ids, minlength=self.tokenizer.size)

    def trivial_scores(self, train: Split, trained: np.ndarray, split: Split) -> dict[str, float]:
        scores = self._chance(trained, split)
        for length in self.config.data.eval_lengths:
            other = self._chance(trained, self._split_at(length, str(split.name)))
            scores |= {f"{name}_at_{length}": other[name] for name in SCORED_AT_LENGTHS}
        return scores

    def _chance(self, trained: np.ndarray, split: Split) -> dict[str, float]:
        """Of a guesser that knows how long the answers are, since a model learns that without solving anything."""
        assert split.target is not None
        symbols = np.bincount(split.target.ids, minlength=len(trained))
        lengths = np.unique(split.target.lengths, return_counts=True)[1]
        targets = int(symbols.sum() + lengths.sum())  # each answer has an [END]
        loss = (unigram_loss(trained, symbols) + unigram_loss(lengths, lengths)) / targets
        answers = Counter(split.texts["target"].to_pylist())
        return {
            "loss": loss,
            "perplexity": math.exp(loss),
            "accuracy": int(symbols.max() + lengths.max()) / targets,
            "strict_match": max(answers.values()) / answers.total(),
        }

    def _sized_for(self, split: Split) -> "Diagnostic":
        """No input is cut, and an output may be one token longer than the longest answer."""
        sized = copy.copy(self)
        sized.max_length, longest_answer = _longest(split)
        sized.config = changed(self.config, {"data.max_target_length": longest_answer})
        return sized

    def _check_other_lengths(self) -> None:
        """Before training, so that no time is lost."""
        data = self.config.data
        tests = {length: self._split_at(length, "test").texts for length in data.eval_lengths}
        own = self._split_at(data.length, "test").texts if tests else None
        for length, texts in tests.items():
            if length != data.length and texts.equals(own):
                raise UserError(
                    f"{self.config.part('data')} ignores `config.length`, so data.eval_lengths has no effect."
                )
            if len(texts) < min(FEWEST_EXAMPLES, data.limit_eval or FEWEST_EXAMPLES):
                log.warning(f"The test score at the length {length} is based on only {counted(len(texts), 'example')}.")

    def _split_at(self, length: int, name: str) -> Split:
        rows = generate(changed(self.config, {"data.length": length}), name)[: self.config.data.limit_eval]
        if not rows:
            raise UserError(
                f"{self.config.part('data')} has no {name} examples at the length {length}. "
                "Remove this length from data.eval_lengths."
            )
        sources, targets = zip(*rows, strict=True)
        return encode_split(pa.table({"source": sources, "target": targets}), self.tokenizer, self.config.columns)


class OneStack(Diagnostic, QuestionAnswering):  # type: ignore[misc]
    """A decoder or an LSTM reads `input [SEP] answer [END]`."""


class TwoStacks(Diagnostic, SequenceToSequence):  # type: ignore[misc]
    """The encoder reads the input, and the decoder writes the answer."""


def _longest(split: Split) -> tuple[int, int]:
    assert split.target is not None
    return max(1, int(split.source.lengths.max())), max(1, int(split.target.lengths.max()))
