"""The three Transformer architectures."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.base import PADDING, BuiltInModel, Model
from attnlab.model.cache import Cache, State
from attnlab.model.layers import Stack
from attnlab.registry import declare, register


class EncoderDecoder(BuiltInModel):
    """Vaswani et al. 2017, figure 1."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.source_embedding = self.second_embedding()
        self.encoder = Stack(self.config, config.encoder_depth, causal=False)
        self.decoder = Stack(self.config, config.decoder_depth, causal=True, has_source=True)
        self.add_switches(self.encoder, self.decoder)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """source: (B, S); target: (B, T), shifted right. Returns (B, T, D)."""
        x = self.embedding(target)
        return self.decode(x, target, self.encode(source))

    def encode(self, source: Tensor) -> dict[nn.Module, Cache]:
        context = self.begin_pass(source, source == PADDING, causal=False)
        memory = self.encoder(self.source_embedding(source), context)  # (B, S, D)
        return self.decoder.read(memory, context.padding_mask)

    def decode(self, x: Tensor, tokens: Tensor, source: dict[nn.Module, Cache], state: State | None = None) -> Tensor:
        context = self.begin_pass(tokens, tokens == self.padding, causal=True, state=state)
        return self.decoder(x, replace(context, source=source))

    def start(self, source: Tensor | None = None) -> State:
        assert source is not None
        return State(source=self.encode(source))

    def step(self, tokens: Tensor, state: State) -> Tensor:
        return self.decode(self.embedding(tokens), tokens, state.source, state)


class Decoder(BuiltInModel):
    """One causal stack, as in GPT."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.decoder = Stack(self.config, config.layers, causal=True)
        self.add_switches(self.decoder)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.step(tokens, state=None)

    def step(self, tokens: Tensor, state: State | None) -> Tensor:
        context = self.begin_pass(tokens, tokens == self.padding, causal=True, state=state)
        return self.decoder(self.embedding(tokens), context)


class Encoder(BuiltInModel):
    """One stack that sees both ways, as in BERT. Returns (B, T, D), or with `classes` (B, D)."""

    causal = False

    def __init__(self, config: ModelConfig, vocab_size: int, classes: int | None = None) -> None:
        super().__init__(config, vocab_size, classes)
        self.encoder = Stack(self.config, config.layers, causal=False)
        self.pooling = config.pooling if classes else None
        if self.pooling == "cls":
            self.cls = nn.Parameter(0.02 * torch.randn(1, 1, config.d_model))
        self.add_switches(self.encoder)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        padding_mask = tokens == PADDING
        if self.pooling == "cls":
            x = torch.cat([self.cls.expand(len(x), 1, -1), x], dim=1)
            tokens = F.pad(tokens, (1, 0), value=PADDING)  # [CLS] has no id of its own
            padding_mask = F.pad(padding_mask, (1, 0), value=False)
        hidden = self.encoder(x, self.begin_pass(tokens, padding_mask, causal=False))
        if self.pooling == "cls":
            return hidden[:, 0]
        if self.pooling == "mean":
            is_token = ~padding_mask
            shares = is_token / is_token.sum(dim=1, keepdim=True).clamp(min=1)  # an empty text gives zeros
            return (hidden * shares[..., None].to(hidden.dtype)).sum(dim=1)
        return hidden


@register("model.architecture", "enc_dec")
@declare(task="translation", has_source=True)
def encoder_decoder(config: ModelConfig, vocab_size: int, has_source: bool, classes: int | None) -> Model:
    return EncoderDecoder(config, vocab_size)


@register("model.architecture", "decoder")
@declare(task="lm", has_source=False)
def decoder(config: ModelConfig, vocab_size: int, has_source: bool, classes: int | None) -> Model:
    return Decoder(config, vocab_size)


@register("model.architecture", "encoder")
@declare(task="masked_lm", has_source=False)
def encoder(config: ModelConfig, vocab_size: int, has_source: bool, classes: int | None) -> Model:
    return Encoder(config, vocab_size, classes)
