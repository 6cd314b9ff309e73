"""One batch of prompts to continue."""

from dataclasses import dataclass

import torch
from torch import Tensor

from attnlab.model.base import Model
from attnlab.model.cache import State


@dataclass(frozen=True)
class Request:
    model: Model
    prompt: Tensor  # (B, T), all of one length; [BOS] alone for a translation
    limits: Tensor  # (B,), most new tokens for each row, its end included
    end: int  # -1 for text that never ends
    banned: list[int]  # special tokens that are never written
    source: Tensor | None = None  # (B, S)

    def next_logits(self, tokens: Tensor, state: State) -> Tensor:
        logits = self.model.head(self.model.step(tokens, state)[:, -1]).float()
        logits[:, self.banned] = -torch.inf
        return logits
