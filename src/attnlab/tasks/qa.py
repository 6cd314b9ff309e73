"""Question answering by a language model that reads `question [SEP] answer [END]`."""

import numpy as np
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.tokens import Split
from attnlab.decoding.request import Request
from attnlab.model.base import Model
from attnlab.registry import register
from attnlab.tasks.answering import Answering
from attnlab.tasks.batch import IGNORED, Batch


@register("task", "qa")
class QuestionAnswering(Answering):
    columns = ("source src input question prompt query 问题", "target tgt output answer response completion 答案 回答")
    architectures = ("decoder", "lstm")
    metrics = {
        "token_f1": "higher", "exact_match": "higher", "strict_match": "higher",
        "accuracy": "higher", "perplexity": "lower",
    }  # fmt: skip
    keys = ("decode.beam", "decode.temperature", "data.loss_on")
    corpus = "gooaq"

    @property
    def longest_input(self) -> int:
        return self.max_length + 1 + self.target_length

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        assert split.target is not None
        answer = split.target.lengths.clip(0, self.target_length if training else None)
        return split.source.lengths.clip(0, self.max_length) + 1 + answer

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        assert split.target is not None
        tokenizer, limit = self.tokenizer, None if epoch is None else self.target_length + 1
        inputs, targets = [], []
        for question, answer in zip(
            split.source.take(indices, self.max_length), split.target.take(indices, limit), strict=True
        ):
            answer = [*answer, tokenizer.end][:limit]
            tokens = [*question, tokenizer.sep, *answer]
            inputs.append(tokens[:-1])
            targets.append(tokens[1:] if self.config.data.loss_on == "all" else [IGNORED] * len(question) + answer)
        return Batch.of_rows(inputs, targets, tokenizer.pad)

    def search_batches(self, sources: list[list[int]], tokens: int) -> list[np.ndarray]:
        """Questions of equal length go together, so that no prompt needs padding."""
        lengths = np.array([len(row) for row in sources])
        batches = []
        for length in np.unique(lengths):
            equal, size = np.flatnonzero(lengths == length), max(1, tokens // (length + self.target_length))
            batches += np.split(equal, range(size, len(equal), size))
        return batches

    def request(self, model: Model, sources: list[list[int]], decode: DecodeConfig) -> Request:
        limit = self.token_limit(len(sources[0]), decode)
        return Request(
            model,
            prompt=torch.tensor([[*row, self.tokenizer.sep] for row in sources], device=model.device),
            limits=torch.full((len(sources),), limit, device=model.device),
            end=self.tokenizer.end,
            banned=self.banned,
        )

    def view(self, text: str, output: list[int]) -> dict[str, list[int]]:
        question = self.tokenizer.encode([text])[0]
        return {"decoder": [*question[: self.max_length], self.tokenizer.sep, *output]}
