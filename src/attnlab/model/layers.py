"""The feed-forward network, the residual connection, a layer, and a stack of layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.cache import Cache, State
from attnlab.model.dropout import Dropout
from attnlab.model.linear import Linear
from attnlab.model.multihead import CrossAttention, SelfAttention
from attnlab.model.positions import Positions, build_positions


def swiglu(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, dim=-1)
    return F.silu(gate) * value


def squared_relu(x: Tensor) -> Tensor:
    positive = F.relu(x)
    return positive * positive


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "squared_relu": squared_relu,
    "swiglu": swiglu,
}


class FeedForward(nn.Module):
    """FFN(x) = activation(x W_1 + b_1) W_2 + b_2, at each position alone."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.hidden = Linear(config.d_model, config.d_ff * (2 if config.activation == "swiglu" else 1), config.bias)
        self.activation = ACTIVATIONS[config.activation]
        self.dropout = Dropout(config.ffn_dropout, config.cheap_dropout)
        self.output = Linear(config.d_ff, config.d_model, config.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.dropout(self.activation(self.hidden(x))))


def build_norm(config: ModelConfig, wanted: bool) -> nn.Module:
    if not wanted:
        return nn.Identity()
    if config.norm_type == "rmsnorm":
        return nn.RMSNorm(config.d_model, eps=1e-6)
    return nn.LayerNorm(config.d_model, bias=config.bias)


class Residual(nn.Module):
    """Post-norm, as in the paper: Norm(x + Sublayer(x)). Pre-norm: x + Sublayer(Norm(x))."""

    def __init__(self, config: ModelConfig, sublayer: nn.Module) -> None:
        super().__init__()
        self.config, self.sublayer = config, sublayer
        self.norm = build_norm(config, config.norm != "none")
        self.dropout = Dropout(config.dropout, config.cheap_dropout)

    def forward(self, x: Tensor, *arguments: Any) -> Tensor:
        change = self.dropout(self.sublayer(self.norm(x) if self.config.norm == "pre" else x, *arguments))
        x = x + change if self.config.residual else change
        return self.norm(x) if self.config.norm == "post" else x


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, causal: bool, has_source: bool) -> None:
        super().__init__()
        self.self_attention = Residual(config, SelfAttention(config, causal))
        self.cross_attention = Residual(config, CrossAttention(config)) if has_source else None
        self.feed_forward = Residual(config, FeedForward(config)) if config.ffn else None

    def forward(
        self, x: Tensor, present: Tensor | None, scheme: Positions, at: Tensor, source: Cache, state: State | None
    ) -> Tensor:
        x = self.self_attention(x, present, scheme, at, state)
        x = self.cross_attention(x, source) if self.cross_attention else x
        return self.feed_forward(x) if self.feed_forward else x


class Stack(nn.Module):
    """Embeddings (B, T, D) -> hidden states (B, T, D)."""

    def __init__(self, config: ModelConfig, depth: int, causal: bool, has_source: bool = False) -> None:
        super().__init__()
        self.positions: Any = build_positions(config, causal, depth)
        self.dropout = Dropout(config.dropout, config.cheap_dropout)
        self.layers: Any = nn.ModuleList(Layer(config, causal, has_source) for _ in range(depth))
        self.norm = build_norm(config, config.norm == "pre")  # post-norm layers end with a norm already
        initialise(self.layers, config.init)

    def read(self, memory: Tensor, present: Tensor) -> dict[nn.Module, Cache]:
        """What each layer's cross-attention needs of the encoder's output."""
        return {layer: layer.cross_attention.sublayer.read(memory, present) for layer in self.layers}

    def forward(
        self,
        x: Tensor,
        present: Tensor | None = None,  # (B, T); a causal stack needs none, since padding comes last
        source: dict[nn.Module, Cache] | None = None,
        state: State | None = None,
    ) -> Tensor:
        start = 0 if state is None else state.length
        at = torch.arange(start, start + x.shape[1], device=x.device)
        x = self.dropout(self.positions[0].embed(x, at))
        for index, layer in enumerate(self.layers):
            x = layer(x, present, self.positions[index % len(self.positions)], at, source and source[layer], state)
        if state is not None:
            state.length += x.shape[1]
        return self.norm(x)


def initialise(layers: nn.Module, scheme: str) -> None:
    """`pytorch` keeps nn.Linear's own start."""
    for name, module in layers.named_modules():
        if scheme == "pytorch" or not isinstance(module, nn.Linear):
            continue
        if scheme == "xavier":
            nn.init.xavier_uniform_(module.weight)
        elif scheme == "normal":  # GPT-2's deviation
            nn.init.normal_(module.weight, std=0.02)
        elif name.endswith(".output"):  # zero_output: each layer starts as the identity
            nn.init.zeros_(module.weight)
        if module.bias is not None:
            nn.init.zeros_(module.bias)
