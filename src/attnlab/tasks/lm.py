"""Language modelling: predict each token from those before it."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.tokens import Split, loses_text
from attnlab.decoding.request import Request
from attnlab.decoding.sampling import sample_steps
from attnlab.model.base import Model
from attnlab.registry import register
from attnlab.tasks.base import Evaluation, Prediction, log
from attnlab.tasks.batch import Batch
from attnlab.tasks.windows import Windowed

NEW_TOKENS = 100
MOST_NEW_TOKENS = 65_536  # a language model has no end token, so it always writes as many as it is asked for


@register("task", "lm")
class LanguageModelling(Windowed):
    architectures = ("decoder", "lstm")
    other_metrics = {"bits_per_byte": "lower", "bits_per_character": "lower"}
    keys = ("decode.temperature", "data.eval_contexts")
    stand_ins = {"encoder": "decoder"}

    @cached_property
    def opening(self) -> int:
        """What the very first token is predicted from: the end of a line."""
        return (self.tokenizer.encode(["\n"])[0] or [self.tokenizer.bos])[0]

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        ids, starts = split.source.ids, self.starts(split, indices, epoch)
        targets = [ids[start : start + self.max_length].tolist() for start in starts]
        inputs = [
            [ids[start - 1] if start else self.opening, *row[:-1]] for start, row in zip(starts, targets, strict=True)
        ]
        return Batch.of_rows(inputs, targets, self.tokenizer.pad)

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        evaluation = super().evaluate(model, split, decode)
        metrics, ids, text = evaluation.metrics, split.source.ids, split.texts["source"]
        if loses_text(split, self.tokenizer, self.config.data):  # bits per byte would reward that
            metrics["unknown_rate"] = int(np.count_nonzero(ids == self.tokenizer.unknown)) / len(ids)
        else:
            bits = metrics["loss"] * len(ids) / math.log(2)
            metrics["bits_per_byte"] = bits / pc.sum(pc.binary_length(text)).as_py()
            metrics["bits_per_character"] = bits / pc.sum(pc.utf8_length(text)).as_py()
        for context in self.config.data.eval_contexts if decode else ():
            longer = copy.copy(self)
            longer.max_length = context
            scores = longer.evaluate(model, split, None).metrics
            metrics |= {f"loss_at_{context}": scores["loss"], f"perplexity_at_{context}": scores["perplexity"]}
        return evaluation

    def predict(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        """The continuations, without their prompts."""
        generator = torch.Generator().manual_seed(seed)
        return [self.written([*self.continuation(model, row, decode, generator)]) for row in self.prompts(texts)]

    def stream(self, model: Model, text: str, decode: DecodeConfig, seed: int = 0) -> Iterator[Prediction]:
        ids = []
        for token in self.continuation(model, self.prompts([text])[0], decode, torch.Generator().manual_seed(seed)):
            ids.append(token)
            yield self.written(ids)

    def written(self, ids: list[int]) -> Prediction:
        return Prediction(self.tokenizer.decode(ids), ids=tuple(ids))

    def prompts(self, texts: list[str]) -> list[list[int]]:
        rows = self.tokenizer.encode(texts)
        self.warn_of_unknown_text(rows)
        return [row or [self.opening] for row in rows]

    def continuation(
        self, model: Model, context: list[int], decode: DecodeConfig, generator: torch.Generator
    ) -> Iterator[int]:
        """When the trained context is full, its last half is read again as a new prompt."""
        if len(context) > self.max_length:
            log.warning(f"A prompt of {len(context)} tokens is cut to its last {self.max_length} (data.max_length).")
            context = context[-self.max_length :]
        banned = sorted(self.tokenizer.never_written)
        left = min(decode.max_new_tokens or NEW_TOKENS, MOST_NEW_TOKENS)
        while left:
            count = min(left, self.max_length + 1 - len(context))
            prompt, limits = torch.tensor([context], device=model.device), torch.tensor([count], device=model.device)
            for step in sample_steps(Request(model, prompt, limits, -1, banned), decode, generator):
                context.append(step[0])
                yield step[0]
            context, left = context[-max(1, self.max_length // 2) :], left - count

    def limit_notice(self, decode: DecodeConfig) -> str | None:
        if (decode.max_new_tokens or 0) <= MOST_NEW_TOKENS:
            return None
        return f"Outputs stop at the limit of {MOST_NEW_TOKENS:,} tokens, not at {decode.max_new_tokens:,}."

    def view(self, text: str, output: list[int]) -> dict[str, list[int]]:
        """Until the context is full for the first time. Later tokens were written with other contexts."""
        prompt = self.tokenizer.encode([text])[0][-self.max_length :] or [self.opening]
        return {"decoder": [*prompt, *output][: self.max_length]}
