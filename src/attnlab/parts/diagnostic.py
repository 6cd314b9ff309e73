"""The task of the generated problems that have one right answer. Only the answer counts in the loss and the score."""

import copy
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

FEWEST_EXAMPLES = 50


@register("task", "diagnostic")
class Diagnostic(Answering):
    """One task for all three architectures, so that one table can compare them."""

    columns = ("source src input question", "target tgt output answer")
    architectures = ("decoder", "enc_dec", "lstm")
    metrics = {"strict_match": "higher", "accuracy": "higher", "perplexity": "lower"}
    keys = ("decode.beam", "decode.temperature", "data.eval_lengths")
    corpus = "recall"
    has_checked_lengths = False

    def __new__(cls, config: RunConfig | None = None, *others: Any) -> "Diagnostic":
        if cls is Diagnostic and config:
            return super().__new__(TwoStacks if config.has_source else OneStack)
        return super().__new__(cls)

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        if training and self.truncated(split, training):
            source, target = _longest(split)
            raise UserError(
                f"The training examples have up to {max(source, target)} tokens, and an example that is cut has no "
                f"correct answer. Set data.max_length={max(source, target)}, and leave out data.max_target_length."
            )
        if training and not self.has_checked_lengths:
            self._check_other_lengths()
        # Inputs of equal length get the same value. Else bucketing would put all sums with a carry into one batch.
        longest = np.zeros(split.source.lengths.max() + 1, dtype=np.int64)
        np.maximum.at(longest, split.source.lengths, super().lengths(split, training))
        return longest[split.source.lengths]

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        evaluation = self._evaluate_whole(model, split, decode)
        for length in self.config.data.eval_lengths if decode and split.name else ():
            uncut = decode and replace(decode, max_new_tokens=None)
            other = self._evaluate_whole(model, self._split_at(length, str(split.name)), uncut)
            evaluation.metrics |= {f"{name}_at_{length}": other.metrics[name] for name in ("strict_match", "accuracy")}
        return evaluation

    def _evaluate_whole(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        """No input is cut, and an output may be one token longer than the longest answer."""
        sized = copy.copy(self)
        sized.max_length, longest_answer = _longest(split)
        sized.config = changed(self.config, {"data.max_target_length": longest_answer})
        return super(Diagnostic, sized).evaluate(model, split, decode)

    def _check_other_lengths(self) -> None:
        """Before training, so that no time is lost."""
        data, self.has_checked_lengths = self.config.data, True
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
