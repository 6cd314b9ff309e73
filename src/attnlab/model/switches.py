"""Switches: small changes to the model, each turned on by its own key. The built-in ones are in parts/."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from attnlab.config.model import ModelConfig, is_in_attention
from attnlab.errors import UserError
from attnlab.model.context import Context


class Switch(nn.Module):
    """It is built where `model.NAME` is set, and overrides some of these hooks. As they stand, they do nothing."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def embeddings(self, x: Tensor, context: Context) -> Tensor:
        """Before the first layer. x: (B, T, D)."""
        return x

    def queries(self, q: Tensor, context: Context) -> Tensor:
        """In self-attention, after QK-norm and before the positions. q: (B, H, T, K)."""
        return q

    def keys(self, k: Tensor, context: Context) -> Tensor:
        """Like `queries`. In decoding, only the new keys come here, and the cache keeps what this returns."""
        return k

    def values(self, v: Tensor, context: Context) -> Tensor:
        """Like `keys`. v: (B, H, T, V)."""
        return v

    def scores(self, context: Context) -> Tensor | None:
        """A bias on the scaled scores of self-attention. It broadcasts to (B, H, T, S)."""
        return None

    def heads(self, y: Tensor, context: Context) -> Tensor:
        """In self-attention, before W^O. y: (B, T, H V), the joined heads."""
        return y

    def hidden(self, h: Tensor, context: Context) -> Tensor:
        """After the last norm. h: (B, T, D)."""
        return h

    def logits(self, logits: Tensor, context: Context) -> Tensor:
        """logits: (..., vocabulary), of the positions that are scored."""
        return logits


class Switches(nn.ModuleDict):
    """Those of one self-attention, by name."""

    def change(self, hook: str, value: Tensor, context: Context) -> Tensor:
        return run_hook(list(self.values()), hook, value, context)

    def with_bias(self, context: Context) -> Context:
        """The context, with the sum of the `scores` hooks."""
        switches: Any = self.values()
        for switch in switches:
            bias = switch.scores(context.for_switch(switch))
            if bias is None:
                continue
            if context.switch_bias is not None:
                bias = bias + context.switch_bias
            context = replace(context, switch_bias=bias.reshape(bias.shape or (1,)))
        return context


def run_hook(switches: list[Any], hook: str, value: Tensor, context: Context) -> Tensor:
    """Pass the value through this hook of each switch."""
    for switch in switches:
        value = getattr(switch, hook)(value, context.for_switch(switch))
        if not isinstance(value, Tensor):
            raise UserError(f"{type(switch).__name__}.{hook} returned {type(value).__name__}. It must return a tensor.")
    return value


def attention_switches(config: ModelConfig) -> Switches:
    """A switch with a hook in attention is built for each layer."""
    return Switches({part.name: part.load()(config) for part in config.switches_on() if is_in_attention(part)})
