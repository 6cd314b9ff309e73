"""Tasks that write a text for each input: translation, summarisation and question answering."""

import time
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.tokens import Split
from attnlab.decoding.beam import beam_search
from attnlab.decoding.request import Request
from attnlab.decoding.sampling import sample, sample_steps
from attnlab.model.base import Model
from attnlab.tasks.base import Evaluation, Prediction, Task, log, one_line
from attnlab.tasks.limits import Limits, length_ratio, target_length

SEARCH_TOKENS = 8192  # input tokens times beam width in one batch
MOST_NEW_TOKENS = 512  # where decode.max_new_tokens stops, unless the training targets are longer
PROGRESS_SECONDS = 20


class Answering(Task):
    keys: ClassVar[tuple[str, ...]] = ("decode.beam", "decode.temperature")
    cut_outputs = 0  # of the last search: those that reached their limit without [END]
    longest_reference = 0  # of the held-out splits, for advice only

    def search_batches(self, sources: list[list[int]], tokens: int) -> list[np.ndarray]:
        raise NotImplementedError

    def request(self, model: Model, sources: list[list[int]], decode: DecodeConfig) -> Request:
        raise NotImplementedError

    @property
    def banned(self) -> list[int]:
        return sorted(self.tokenizer.never_written - {self.tokenizer.end})

    def fit_limits(self, splits: dict[str, Split]) -> None:
        held_out = [splits[name].target for name in ("validation", "test")]
        self.longest_reference = max(int(targets.lengths.max()) for targets in held_out if targets)
        train, is_typed = splits["train"], self.config.data.max_target_length is not None
        length = None if is_typed else target_length(train, self.max_length)
        self.limits = Limits(length_ratio(train, self.max_length), length)

    def output_limit(self, source_length: int) -> int:
        """The task's own, which counts [END]."""
        return self.target_length + 1

    def token_limit(self, source_length: int, decode: DecodeConfig) -> int:
        own = self.output_limit(source_length)
        return min(decode.max_new_tokens, max(own, self.most_new_tokens)) if decode.max_new_tokens else own

    def token_limits(self, split: Split, decode: DecodeConfig) -> np.ndarray:
        lengths = split.source.lengths.clip(0, self.max_length).tolist()
        return np.array([self.token_limit(length, decode) for length in lengths])

    @property
    def most_new_tokens(self) -> int:
        return max(MOST_NEW_TOKENS, 2 * self.target_length)

    def answer(self, model: Model, sources: list[list[int]], decode: DecodeConfig, seed: int) -> list[Prediction]:
        generator = torch.Generator().manual_seed(seed)
        answers = [Prediction("")] * len(sources)
        share = 4 if self.limit_notice(decode) else 1  # smaller batches, so that progress shows if no output ends
        self.cut_outputs = 0
        done = 0
        reported = time.monotonic()
        for indices in self.search_batches(sources, SEARCH_TOKENS // decode.beam // share):
            request = self.request(model, [sources[index] for index in indices], decode)
            if decode.beam > 1:
                outputs = beam_search(request, decode.beam, decode.length_penalty)
            else:
                outputs = sample(request, decode, generator)
            for index, ids, limit in zip(indices, outputs, request.limits.tolist(), strict=True):
                answers[index] = self.written(ids, limit)
                self.cut_outputs += len(ids) == limit
            done += len(indices)
            if time.monotonic() - reported > PROGRESS_SECONDS and done < len(sources):
                log.info(f"Wrote {done:,} of {len(sources):,} outputs.")
                reported = time.monotonic()
        return answers

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        evaluation = super().evaluate(model, split, decode)
        if decode is not None:
            evaluation.details["cut_outputs"] = self.cut_outputs
        return evaluation

    def limit_notice(self, decode: DecodeConfig) -> str | None:
        if (decode.max_new_tokens or 0) <= self.most_new_tokens:
            return None
        return (
            f"Outputs stop at {self.most_new_tokens:,} tokens, not at decode.max_new_tokens={decode.max_new_tokens}. "
            f"The limit is {MOST_NEW_TOKENS:,}, or twice data.max_target_length if that is more."
        )

    def outputs(self, model: Model, split: Split, decode: DecodeConfig) -> list[str]:
        sources = split.source.take(np.arange(len(split.texts)), self.max_length)
        return [answer.text for answer in self.answer(model, sources, decode, seed=0)]

    def written(self, ids: list[int], limit: int) -> Prediction:
        return Prediction(one_line(self.tokenizer.decode(ids)), ids=tuple(ids), is_cut=len(ids) == limit)

    def predict(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        return self.answer(model, self.encode(texts), decode, seed)

    def stream(self, model: Model, text: str, decode: DecodeConfig, seed: int = 0) -> Iterator[Prediction]:
        if decode.beam > 1:
            yield from super().stream(model, text, decode, seed)
            return
        ids: list[int] = []
        request = self.request(model, self.encode([text]), decode)
        for step in sample_steps(request, decode, torch.Generator().manual_seed(seed)):
            ids += step.values()
            yield self.written(ids, int(request.limits[0]))


def cut_notice(cut: int, outputs: int, kind: str = "outputs") -> str:
    return f"{cut:,} of {outputs:,} {kind} reached the maximum number of tokens and did not end."
