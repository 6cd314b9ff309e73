"""Recurrent baselines from nn.LSTM, to set beside the Transformers."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from attnlab.config.model import ModelConfig
from attnlab.model.attention import Attention
from attnlab.model.base import PADDING, BuiltInModel, Model
from attnlab.model.cache import State, by_source
from attnlab.registry import declare, register


class LSTM(nn.LSTM):
    def forward(self, *inputs: Any) -> Any:
        """CUDA's autocast runs cuDNN's LSTM in fp16 even when bf16 is asked for, and then nothing scales the loss."""
        if torch.get_autocast_dtype("cuda") != torch.bfloat16:
            return super().forward(*inputs)
        with torch.autocast("cuda", enabled=False):
            return super().forward(*inputs)


def lstm_layers(width: int, depth: int, both_ways: bool = False) -> nn.ModuleList:
    """One nn.LSTM a layer, with our dropout between them: cuDNN's own cannot be seeded again on resume."""
    hidden = width // 2 if both_ways else width
    return nn.ModuleList(LSTM(width, hidden, batch_first=True, bidirectional=both_ways) for _ in range(depth))


class RecurrentLanguageModel(BuiltInModel):
    """It sees the same windows of text as a Transformer, and carries no state from one to the next."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.dropout = nn.Dropout(config.dropout)
        self.decoder = lstm_layers(config.d_model, config.decoder_depth)
        self.add_switches()

    def forward(self, *tokens: Tensor) -> Tensor:
        """tokens: (B, T), after the source if there is one."""
        return self.step(tokens[-1], self.start(*tokens[:-1]))

    def step(self, tokens: Tensor, state: State) -> Tensor:
        self.begin_pass(tokens, tokens == self.padding, causal=True, state=state)
        x = self.embedding(tokens)
        for layer in self.decoder:
            past = state.past[layer]
            before = (past["hidden"][None], past["cell"][None]) if past else None
            x, (hidden, cell) = layer(self.dropout(x), before)
            past.update(hidden=hidden[0], cell=cell[0])
        return self.dropout(x)


class RecurrentEncoderDecoder(RecurrentLanguageModel):
    """A two-way encoder, and global attention with the "general" score (Luong et al. 2015), without input feeding."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.source_embedding = self.second_embedding()
        self.encoder = lstm_layers(config.d_model, config.encoder_depth, both_ways=True)
        self.key = nn.Linear(config.d_model, config.d_model, bias=False)
        self.cross_attention = Attention(replace(config, heads=1, scale_scores=False), causal=False)
        self.combine = nn.Linear(2 * config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model)  # tanh alone is too small for a tied head

    def start(self, source: Tensor | None = None) -> State:
        assert source is not None
        is_token = source != PADDING
        lengths = is_token.sum(dim=1).clamp(min=1).cpu()
        x = self.source_embedding(source)
        for layer in self.encoder:
            packed = pack_padded_sequence(self.dropout(x), lengths, batch_first=True, enforce_sorted=False)
            x, _ = pad_packed_sequence(layer(packed)[0], batch_first=True, total_length=source.shape[1])
        memory = {"k": self.key(x)[:, None], "v": x[:, None], "visible": is_token[:, None, None, :]}
        return State(source={self: memory})

    def step(self, tokens: Tensor, state: State) -> Tensor:
        hidden = super().step(tokens, state)
        memory = state.source[self]
        q = by_source(hidden, len(memory["k"]))[:, None]
        context = self.cross_attention.attend(q, memory["k"], memory["v"], memory["visible"]).reshape_as(hidden)
        return self.norm(torch.tanh(self.combine(torch.cat([hidden, context], dim=-1))))


@register("model.architecture", "lstm")
@declare(task="translation", is_recurrent=True)
def lstm(config: ModelConfig, vocab_size: int, has_source: bool, classes: int | None) -> Model:
    return RecurrentEncoderDecoder(config, vocab_size) if has_source else RecurrentLanguageModel(config, vocab_size)
