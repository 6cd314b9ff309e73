"""MultiHead(Q, K, V) = Concat(head_1, ..., head_h) W^O, with head_i = Attention(Q W_i^Q, K W_i^K, V W_i^V)."""

from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.cache import Cache, State
from attnlab.model.linear import Linear
from attnlab.model.positions import Positions
from attnlab.model.variants import Full, build_variant


class MultiHead(nn.Module):
    def __init__(self, config: ModelConfig, variant: Full) -> None:
        super().__init__()
        self.config, self.variant = config, variant
        kv_heads = config.kv_heads or config.heads
        self.query = Linear(config.d_model, config.heads * config.key_width, config.bias)
        self.key = Linear(config.d_model, kv_heads * config.key_width, config.bias)
        self.value = Linear(config.d_model, kv_heads * config.value_width, config.bias)
        self.output = Linear(config.heads * config.value_width, config.d_model, config.bias)

    def queries(self, x: Tensor) -> Tensor:
        return self.normed(split_heads(self.query(x), self.config.key_width))

    def keys(self, x: Tensor) -> Tensor:
        return self.normed(split_heads(self.key(x), self.config.key_width))

    def values(self, x: Tensor) -> Tensor:
        return split_heads(self.value(x), self.config.value_width)

    def normed(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], eps=1e-6).to(x.dtype) if self.config.qk_norm else x


class SelfAttention(MultiHead):
    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, build_variant(config, causal))

    def forward(self, x: Tensor, present: Tensor | None, scheme: Positions, at: Tensor, state: State | None) -> Tensor:
        """x: (B, T, D), whose tokens stand at the positions `at`."""
        q, k, v = scheme.rotate(self.queries(x), at), scheme.rotate(self.keys(x), at), self.values(x)
        heads = self.variant(q, k, v, present, scheme, None if state is None else state.past[self])
        return self.output(join_heads(heads))


class CrossAttention(MultiHead):
    """Queries from the decoder, keys and values from the encoder. Always full, and blind to positions."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, Full(config, causal=False))

    def read(self, memory: Tensor, present: Tensor) -> Cache:
        """memory: (B, S, D), the encoder's output; present: (B, S). Done once, however many tokens follow."""
        return {"k": self.keys(memory), "v": self.values(memory), "visible": present[:, None, None, :]}

    def forward(self, x: Tensor, source: Cache) -> Tensor:
        k, v = self.variant.share_heads(source["k"]), self.variant.share_heads(source["v"])
        return self.output(join_heads(self.variant.attend(self.queries(x), k, v, source["visible"])))


def split_heads(x: Tensor, width: int) -> Tensor:
    return x.unflatten(-1, (-1, width)).transpose(1, 2)  # (B, T, H K) -> (B, H, T, K)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)  # (B, H, T, V) -> (B, T, H V)
