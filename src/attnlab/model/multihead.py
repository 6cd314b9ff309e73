"""MultiHead(Q, K, V) = Concat(head_1, ..., head_h) W^O, with head_i = Attention(Q W_i^Q, K W_i^K, V W_i^V)."""

from torch import Tensor, nn

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.model.attention import Attention
from attnlab.model.cache import Cache, by_source
from attnlab.model.context import Context
from attnlab.model.switches import attention_switches
from attnlab.registry import register


class MultiHead(nn.Module):
    def __init__(self, config: ModelConfig, variant: Attention) -> None:
        super().__init__()
        self.config = config
        self.variant = variant
        kv_heads = config.kv_heads or config.heads
        self.query = nn.Linear(config.d_model, config.heads * config.key_width, config.bias)
        self.key = nn.Linear(config.d_model, kv_heads * config.key_width, config.bias)
        self.value = nn.Linear(config.d_model, kv_heads * config.value_width, config.bias)
        self.output = nn.Linear(config.heads * config.value_width, config.d_model, config.bias)
        self.qk_norm = nn.RMSNorm(config.key_width, 1e-6, elementwise_affine=False) if config.qk_norm else None

    def queries(self, x: Tensor) -> Tensor:
        return split_heads(self.normed(self.query(x)), self.config.key_width)

    def keys(self, x: Tensor) -> Tensor:
        return split_heads(self.normed(self.key(x)), self.config.key_width)

    def values(self, x: Tensor) -> Tensor:
        return split_heads(self.value(x), self.config.value_width)

    def normed(self, x: Tensor) -> Tensor:
        """With `model.qk_norm`, each head's part of x gets a root mean square of 1."""
        if self.qk_norm is None:
            return x
        by_head = x.unflatten(-1, (-1, self.config.key_width))  # (B, T, H, K)
        return self.qk_norm(by_head).flatten(-2).to(x.dtype)


@register("model.sublayers", "attention")
class SelfAttention(MultiHead):
    attends = True  # through `model.attention`; a decoder's cross-attention comes next
    stored_as = "self_attention"
    ignores = ("model.d_ff",)

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, registry.find("model.attention", config.attention).load()(config, causal))
        self.switches = attention_switches(config)  # none in the paper

    def forward(self, x: Tensor, context: Context) -> Tensor:
        q = self.switches.change("queries", self.queries(x), context)  # (B, H, T, K)
        k = self.switches.change("keys", self.keys(x), context)  # (B, H, T, K)
        v = self.switches.change("values", self.values(x), context)  # (B, H, T, V)
        q = context.position_encoding.rotate(q, context.positions)
        k = context.position_encoding.rotate(k, context.positions)
        heads = join_heads(self.variant(q, k, v, self.switches.with_bias(context)))  # (B, T, H V)
        return self.output(self.switches.change("heads", heads, context))


class CrossAttention(MultiHead):
    """Queries from the decoder, keys and values from the encoder. Always full, and blind to positions."""

    stored_as = "cross_attention"

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, Attention(config, causal=False))

    def read(self, memory: Tensor, padding_mask: Tensor) -> Cache:
        """memory: (B, S, D), the encoder's output. Done once, however many tokens follow."""
        return {"k": self.keys(memory), "v": self.values(memory), "visible": ~padding_mask[:, None, None, :]}

    def forward(self, x: Tensor, context: Context) -> Tensor:
        source = context.source[self]
        k = self.variant.share_heads(source["k"])
        v = self.variant.share_heads(source["v"])
        q = self.queries(by_source(x, len(k)))
        return self.output(join_heads(self.variant.attend(q, k, v, source["visible"]))).reshape_as(x)


def split_heads(x: Tensor, width: int) -> Tensor:
    return x.unflatten(-1, (-1, width)).transpose(1, 2)  # (B, T, H K) -> (B, H, T, K)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)  # (B, H, T, V) -> (B, T, H V)
