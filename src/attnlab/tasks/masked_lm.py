"""Masked language modelling (Devlin et al. 2019): predict hidden tokens from both sides."""

import numpy as np
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.batching import Stream, random_stream
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.registry import register
from attnlab.tasks.base import Prediction, log
from attnlab.tasks.batch import IGNORED, Batch
from attnlab.tasks.windows import Windowed

MASK = "[MASK]"


@register("task", "masked_lm")
class MaskedLanguageModelling(Windowed):
    architectures = ("encoder",)
    keys = ("data.mask_rate",)

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        """In training a chosen token becomes [MASK] (80%), a random token (10%) or stays. In evaluation, [MASK]."""
        tokenizer = self.tokenizer
        if tokenizer.mask < 0:
            raise UserError(
                f"The vocabulary of the init_from run was made for a classifier and has no {MASK} token. "
                "Leave out init_from."
            )
        inputs, targets = [], []
        for index, start in zip(indices, self.starts(split, indices, epoch), strict=True):
            window = split.source.ids[start : start + self.max_length]
            if epoch is None:
                random = random_stream(Stream.EVALUATION, index)
            else:
                random = random_stream(Stream.MASKS, self.config.seed, epoch, index)
            chosen = random.permutation(len(window)) < max(1, round(self.config.data.mask_rate * len(window)))
            draw = np.zeros(len(window)) if epoch is None else random.random(len(window))
            other = random.integers(len(tokenizer.specials), tokenizer.size, len(window))
            inputs.append(
                np.select([chosen & (draw < 0.8), chosen & (draw < 0.9)], [tokenizer.mask, other], window).tolist()
            )
            targets.append(np.where(chosen, window, IGNORED).tolist())
        return Batch.of_rows(inputs, targets, tokenizer.pad)

    def with_masks(self, text: str) -> list[int]:
        parts = text.split(MASK)
        if self.tokenizer.has_subwords:  # such a token includes the space before it
            parts = [*(part.removesuffix(" ") for part in parts[:-1]), parts[-1]]
        return [index for row in self.tokenizer.encode(parts) for index in (*row, self.tokenizer.mask)][:-1]

    def predict(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        """Each [MASK] becomes its likeliest token."""
        predictions, rows = [], [self.with_masks(text) for text in texts]
        self.warn_of_unknown_text(rows)
        for text, ids in zip(texts, rows, strict=True):
            if len(ids) > self.max_length:
                log.warning(f"An input of {len(ids)} tokens is cut to its first {self.max_length} (data.max_length).")
            if MASK not in text:
                log.warning(f"An input has no {MASK} to fill, so it is returned unchanged.")
                predictions.append(Prediction(text))
                continue
            tokens = torch.tensor(ids[: self.max_length], device=model.device)
            logits = model.head(model(tokens[None])[0])
            logits[:, list(self.tokenizer.specials.values())] = -torch.inf
            filled = torch.where(tokens == self.tokenizer.mask, logits.argmax(dim=-1), tokens)
            predictions.append(Prediction(self.tokenizer.decode(filled.tolist())))
        return predictions

    def as_probe(self, text: str) -> str:
        words = text.split(" ")
        words[len(words) // 2] = MASK
        return text if MASK in text else " ".join(words)

    def view(self, text: str, output: list[int]) -> dict[str, list[int]]:
        return {"encoder": self.with_masks(text)[: self.max_length] or [self.tokenizer.pad]}
