"""The encoder reads `source [END]`. The decoder reads `[BOS] target` and predicts `target [END]`."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.batching import Stream, evaluation_batches, random_stream
from attnlab.data.bpe_dropout import BpeDropout
from attnlab.data.tokens import Rows, Split
from attnlab.decoding.request import Request
from attnlab.model.base import Model
from attnlab.tasks.answering import Answering
from attnlab.tasks.batch import IGNORED, Batch, padded


class SequenceToSequence(Answering):
    architectures = ("enc_dec", "lstm")
    has_source = True

    @property
    def longest_input(self) -> int:
        return max(self.max_length, self.target_length) + 1

    def lengths(self, split: Split, training: bool) -> np.ndarray:
        assert split.target is not None
        target = split.target.lengths.clip(0, self.target_length if training else None)
        return np.maximum(split.source.lengths.clip(0, self.max_length), target) + 1

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        if epoch is not None and self.config.data.bpe_dropout:
            split, indices = self.cut_anew(split, indices, epoch), np.arange(len(indices))
        assert split.target is not None
        tokenizer, limit = self.tokenizer, None if epoch is None else self.target_length + 1
        sources = [[*row, tokenizer.end] for row in split.source.take(indices, self.max_length)]
        # A target that is cut gets no [END], or the model would learn to stop in mid-sentence.
        targets = [[*row, tokenizer.end][:limit] for row in split.target.take(indices, limit)]
        shifted = [[tokenizer.bos, *row[:-1]] for row in targets]
        inputs = padded(sources, tokenizer.pad), padded(shifted, tokenizer.pad)
        return Batch.of(inputs, padded(targets, IGNORED), sum(map(len, sources + targets)))

    def cut_anew(self, split: Split, indices: np.ndarray, epoch: int) -> Split:
        """These examples under BPE-dropout. Batches are formed from the usual tokens, so it does not change them."""
        random = random_stream(Stream.MERGES, self.config.seed, epoch, int(indices[0]))
        texts = [split.texts[column][int(index)].as_py() for column in ("source", "target") for index in indices]
        rows = self.bpe_dropout.encode(texts, random)
        return replace(split, source=Rows.of(rows[: len(indices)]), target=Rows.of(rows[len(indices) :]))

    @cached_property
    def bpe_dropout(self) -> BpeDropout:
        return BpeDropout(self.tokenizer.saved, self.config.data.bpe_dropout)

    def search_batches(self, sources: list[list[int]], tokens: int) -> list[np.ndarray]:
        return evaluation_batches(np.array([len(row) + 1 for row in sources]), tokens)

    def request(self, model: Model, sources: list[list[int]], decode: DecodeConfig) -> Request:
        tokenizer, device = self.tokenizer, model.device
        return Request(
            model,
            prompt=torch.full((len(sources), 1), tokenizer.bos, device=device),
            limits=torch.tensor([self.token_limit(len(row), decode) for row in sources], device=device),
            end=tokenizer.end,
            banned=self.banned,
            source=padded([[*row, tokenizer.end] for row in sources], tokenizer.pad).to(device),
        )

    def view(self, text: str, output: list[int]) -> dict[str, list[int]]:
        source = self.tokenizer.encode([text])[0]
        return {"encoder": [*source[: self.max_length], self.tokenizer.end], "decoder": [self.tokenizer.bos, *output]}
