"""The norms, the residual connection, a layer, and a stack of layers."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.model.cache import Cache
from attnlab.model.context import Context, give_own_context
from attnlab.model.initialisation import initialise, noting_default_starts
from attnlab.model.multihead import CrossAttention
from attnlab.model.positions import build_positions
from attnlab.model.switches import Switch, run_hook
from attnlab.registry import register


@register("model.norm_type", "layernorm")
def layer_norm(config: ModelConfig) -> nn.Module:
    return nn.LayerNorm(config.d_model, bias=config.bias)


@register("model.norm_type", "rmsnorm")
def rms_norm(config: ModelConfig) -> nn.Module:
    return nn.RMSNorm(config.d_model, eps=1e-6)


def build_norm(config: ModelConfig) -> nn.Module:
    """A new norm of the kind `model.norm_type`. With `model.norm=none`, it does nothing."""
    if config.norm == "none":
        return nn.Identity()
    return registry.find("model.norm_type", config.norm_type).load()(config)


class Residual(nn.Module):
    """A sublayer with its norm, its dropout and its residual connection.

    Any block may call a sublayer, so the call itself gives the sublayer its cache: see `give_own_context`.
    """

    def __init__(self, config: ModelConfig, sublayer: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.sublayer = sublayer
        self.norm = build_norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        skip = x if self.config.residual else 0
        if self.config.norm == "pre":
            return skip + self.dropout(self.sublayer(self.norm(x), context))  # x + Sublayer(Norm(x))
        return self.norm(skip + self.dropout(self.sublayer(x, context)))  # the paper: Norm(x + Sublayer(x))


@register("model.block", "sequential")
class Layer(nn.Module):
    """The sublayers one after another, each inside a `Residual`. In the paper, a layer of the encoder is:

    x = Norm(x + SelfAttention(x))
    x = Norm(x + FeedForward(x))
    """

    def __init__(self, config: ModelConfig, sublayers: Iterable[Any]) -> None:
        super().__init__()
        for sublayer in sublayers:
            self.add_module(sublayer.stored_as, Residual(config, sublayer))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        for residual in self.children():
            x = residual(x, context)
        return x


@register("model.stack", "plain")
class Layers(nn.ModuleList):
    """The layers one after another."""

    def __init__(self, config: ModelConfig, layers: nn.ModuleList) -> None:
        super().__init__(layers)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]  # a slice of a ModuleList would call this constructor without a config

    def forward(self, x: Tensor, context: Context) -> Tensor:
        for layer in self:
            x = layer(x, context)
        return x


class Stack(nn.Module):
    """An encoder or a decoder: embeddings (B, T, D) -> hidden states (B, T, D)."""

    def __init__(self, config: ModelConfig, depth: int, causal: bool, has_source: bool = False) -> None:
        super().__init__()
        schemes = build_positions(config, causal, depth)
        self.positions: Any = nn.ModuleList(dict.fromkeys(schemes))
        self.dropout = nn.Dropout(config.dropout)
        with noting_default_starts() as starts:
            self.blocks = [build_layer(config.for_layer(index), causal, has_source) for index in range(depth)]
            self.layers: Any = registry.find("model.stack", config.stack).load()(config, nn.ModuleList(self.blocks))
        for index, block in enumerate(self.blocks):
            give_own_context(block, layer=index, position_encoding=schemes[index])
        self.norm = build_norm(config) if config.norm == "pre" else nn.Identity()  # post-norm layers end with a norm
        self.readers = [module for module in self.layers.modules() if isinstance(module, CrossAttention)]
        self.switches: list[Switch] = []  # none in the paper
        initialise(self.layers, config, starts)

    def read(self, memory: Tensor, padding_mask: Tensor) -> dict[nn.Module, Cache]:
        """What each layer's cross-attention needs of the encoder's output."""
        return {reader: reader.read(memory, padding_mask) for reader in self.readers}

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = self.positions[0].embed(x, context.positions)
        context = context.for_call(self, x)
        x = self.dropout(run_hook(self.switches, "embeddings", x, context))
        x = self.norm(self.layers(x, context))
        return run_hook(self.switches, "hidden", x, context)


def build_layer(config: ModelConfig, causal: bool, has_source: bool) -> nn.Module:
    """`model.block` around the sublayers of `model.sublayers`. A decoder's cross-attention follows self-attention."""
    parts = [registry.find("model.sublayers", name) for name in config.sublayer_names]
    attending = [index for index, part in enumerate(parts) if part.trait("attends")]
    before_cross_attention = attending[0] if attending else 0
    sublayers: list[Any] = []
    for index, part in enumerate(parts):
        sublayer = part.load()(config, causal)
        name = part.trait("stored_as", part.name)  # of its weights
        is_taken = hasattr(Layer, name) or any(other.stored_as == name for other in sublayers)
        sublayer.stored_as = f"{name}_{index}" if is_taken else name
        sublayers.append(sublayer)
        if has_source and index == before_cross_attention:
            sublayers.append(CrossAttention(config))
    for sublayer in sublayers:
        give_own_context(sublayer)
    return registry.find("model.block", config.block).load()(config, nn.ModuleList(sublayers))
