"""What a part of the model may know besides its input."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor, nn

from attnlab.model.cache import Cache, Call, State


@dataclass(frozen=True)
class Context:
    # The same in a whole pass through a stack
    positions: Tensor  # (T,); in decoding they do not start at 0
    padding_mask: Tensor  # (B, T), True at padding, which always comes last
    tokens: Tensor  # (B, T)
    causal: bool  # True in a decoder
    head: Callable[[Tensor], Tensor]  # the model's output layer
    shared: dict[Any, Any] = field(default_factory=dict)  # what one part leaves for a later one
    source: dict[nn.Module, Cache] = field(default_factory=dict)  # what each cross-attention read from the encoder
    losses: list[Tensor] | None = None  # None outside training
    state: State | None = None  # None outside decoding
    calls: dict[nn.Module, int] = field(default_factory=dict)  # how often each module has been called
    distances: dict[int, Tensor] = field(default_factory=dict)  # by length, for the kernels

    # The layer's own
    layer: int = 0  # counted from 0
    position_encoding: Any = None  # a `Positions`

    # The sublayer's own
    x: Tensor | None = None  # (B, T, D), its input
    cache: Cache | None = None  # its memory of earlier tokens; None outside decoding
    call: Call = ()  # which cache that is
    switch_bias: Tensor | None = None  # what switches add to the attention scores

    def add_loss(self, value: Tensor) -> None:
        """Add one number to the training objective, which is the mean loss per target. Reported losses leave it out."""
        if value.numel() != 1:
            raise ValueError(f"add_loss takes one number, and got the shape {tuple(value.shape)}. Take its mean.")
        if self.losses is not None:
            self.losses.append(value.reshape(()))

    def for_call(self, module: nn.Module, x: Tensor, **fields: Any) -> "Context":
        """For one call of a module. A module that is called twice reads two different inputs, so it has two caches."""
        if self.state is None:
            return replace(self, x=x, **fields)
        self.calls[module] = self.calls.get(module, 0) + 1
        call = (module, self.calls[module])
        return replace(self, x=x, call=call, cache=self.state.past[call], **fields)

    def for_switch(self, switch: nn.Module) -> "Context":
        """A switch has a cache of its own, which its hooks share within one call of a sublayer."""
        if self.state is None:
            return self
        return replace(self, cache=self.state.past[(*self.call, switch)])


def give_own_context(module: nn.Module, **fields: Any) -> None:
    """Whoever calls `module(x, context)`, the module gets its own `context.x` and `context.cache`, and these fields."""
    module.register_forward_pre_hook(_OwnContext(fields), with_kwargs=True)


@dataclass
class _OwnContext:
    fields: dict[str, Any]

    def __call__(self, module: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        x, context = self.read(*arguments, **keywords)
        return (x, context.for_call(module, x, **self.fields)), {}

    @staticmethod
    def read(x: Tensor, context: Context) -> tuple[Tensor, Context]:
        return x, context
