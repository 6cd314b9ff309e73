"""The three Transformer architectures."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.base import PADDING, Model
from attnlab.model.cache import Cache, State
from attnlab.model.layers import Stack


class EncoderDecoder(Model):
    """Vaswani et al. 2017, figure 1."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.source_embedding = self.second_embedding()
        self.encoder = Stack(config, config.encoder_depth, causal=False)
        self.decoder = Stack(config, config.decoder_depth, causal=True, has_source=True)

    def encode(self, source: Tensor) -> dict[nn.Module, Cache]:
        present = source != PADDING
        return self.decoder.read(self.encoder(self.source_embedding(source), present), present)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """source: (B, S); target: (B, T), shifted right. Returns (B, T, D)."""
        return self.decoder(self.embedding(target), source=self.encode(source))

    def start(self, source: Tensor | None = None) -> State:
        assert source is not None
        return State(source=self.encode(source), source_of_row=torch.arange(len(source), device=source.device))

    def step(self, tokens: Tensor, state: State) -> Tensor:
        return self.decoder(self.embedding(tokens), source=state.source, state=state)


class Decoder(Model):
    """One causal stack, as in GPT."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.decoder = Stack(config, config.layers, causal=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.decoder(self.embedding(tokens))

    def step(self, tokens: Tensor, state: State) -> Tensor:
        return self.decoder(self.embedding(tokens), state=state)


class Encoder(Model):
    """One stack that sees both ways, as in BERT. Returns (B, T, D), or with `classes` one vector a text, (B, D)."""

    def __init__(self, config: ModelConfig, vocab_size: int, classes: int | None = None) -> None:
        super().__init__(config, vocab_size, classes)
        self.encoder = Stack(config, config.layers, causal=False)
        self.pooling = config.pooling if classes else None
        if self.pooling == "cls":
            self.cls = nn.Parameter(0.02 * torch.randn(1, 1, config.d_model))

    def forward(self, tokens: Tensor) -> Tensor:
        x, present = self.embedding(tokens), tokens != PADDING
        if self.pooling == "cls":
            x, present = torch.cat([self.cls.expand(len(x), 1, -1), x], dim=1), F.pad(present, (1, 0), value=True)
        hidden = self.encoder(x, present)
        if self.pooling == "mean":
            shares = present / present.sum(dim=1, keepdim=True).clamp(min=1)  # an empty text gives zeros
            return (hidden * shares[..., None].to(hidden.dtype)).sum(dim=1)
        return hidden[:, 0] if self.pooling == "cls" else hidden
