"""Position schemes. Each overrides one of three hooks."""

import math

import torch
from torch import Tensor, nn

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.registry import option, register


class Positions(nn.Module):
    """A position scheme. These hooks do nothing. Cross-attention calls none of them."""

    per_layer = False  # True: each layer has its own parameters; False: a stack shares one

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.config = config
        self.causal = causal

    def embed(self, x: Tensor, positions: Tensor) -> Tensor:
        """Before the first layer. x: (B, T, D); positions: (T,)."""
        return x

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """On queries and on keys. x: (B, H, T, K); positions: (T,)."""
        return x

    def bias(self, q: Tensor, distance: Tensor) -> Tensor | None:
        """Added to the scaled scores. q: (B, H, T, K); distance: (T, S), key minus query position."""
        return None


def angles(positions: Tensor, width: int, base: float) -> Tensor:
    """position / base^(2i / width), as (T, width / 2)."""
    return positions[:, None] * base ** (-torch.arange(0, width, 2, device=positions.device) / width)


@register("model.pe", "sin")
class Sinusoidal(Positions):
    """Vaswani et al. 2017: PE(pos, 2i) = sin(pos / 10000^(2i/d)), and PE(pos, 2i+1) is the cosine."""

    needs_even = "d_model"

    def embed(self, x: Tensor, positions: Tensor) -> Tensor:
        angle = angles(positions, self.config.d_model, 10000.0)
        return x + torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1).to(x.dtype)


@register("model.pe", "learned")
class Learned(Positions):
    """A trained vector for each position. Positions past the table share its last row."""

    keys = ("model.max_positions",)

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, causal)
        assert config.max_positions, "the task sets it from the data"
        self.table = nn.Embedding(config.max_positions, config.d_model)
        # As large as the token embeddings that they are added to.
        deviation = config.embedding_gain / (1 if config.scale_embeddings else math.sqrt(config.base_width))
        nn.init.normal_(self.table.weight, std=deviation)

    def embed(self, x: Tensor, positions: Tensor) -> Tensor:
        return x + self.table(positions.clamp(max=self.table.num_embeddings - 1))


@register("model.pe", "rel", rel_clip=option(16, "Distances are clipped to this maximum", at_least=1))
class Relative(Positions):
    """Shaw et al. 2018, on keys: score_ij = q_i . (k_j + a_clip(j - i)) / sqrt(d_k)."""

    per_layer = True

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, causal)
        self.table = nn.Parameter(torch.randn(2 * config.rel_clip + 1, config.key_width))

    def bias(self, q: Tensor, distance: Tensor) -> Tensor:
        clip = self.config.rel_clip
        by_distance = q @ (self.table * self.config.score_scale).T  # (B, H, T, 2 * clip + 1)
        return by_distance.gather(-1, (distance.clamp(-clip, clip) + clip).expand(*q.shape[:2], -1, -1))


@register("model.pe", "t5", t5_buckets=option(32, "Number of distance buckets", at_least=4, at_most=128))
class T5Bias(Positions):
    """Raffel et al. 2020: a trained number for each head and bucket of distances, wider with distance."""

    FARTHEST = 128  # greater distances share the last bucket

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, causal)
        self.table = nn.Parameter(torch.randn(config.heads, config.t5_buckets))
        self.buckets: Tensor
        every_distance = range(-self.FARTHEST, self.FARTHEST + 1)
        self.register_buffer("buckets", torch.tensor([self.bucket(each) for each in every_distance]), persistent=False)

    def bucket(self, distance: int) -> int:
        count = self.config.t5_buckets if self.causal else self.config.t5_buckets // 2  # half for each direction
        first = count if distance > 0 and not self.causal else 0
        exact = count // 2  # so many distances have a bucket each
        away = abs(distance)
        if away < exact:
            return first + away
        share = math.log2(away / exact) / math.log2(self.FARTHEST / exact)
        return first + min(count - 1, exact + int(share * (count - exact)))

    def bias(self, q: Tensor, distance: Tensor) -> Tensor:
        buckets = self.buckets[distance.clamp(-self.FARTHEST, self.FARTHEST) + self.FARTHEST]
        return self.table.index_select(1, buckets.flatten()).view(1, -1, *distance.shape)  # (1, H, T, S)


@register("model.pe", "rope", rope_base=option(10000.0, "Base of the rotation frequencies", above=1))
class Rotary(Positions):
    """Su et al. 2021: turn each pair (x_2i, x_2i+1) by pos / base^(2i/d_k), so q . k depends on distance alone."""

    needs_even = "key_width"

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        angle = angles(positions, x.shape[-1], self.config.rope_base)
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * torch.complex(angle.cos(), angle.sin())).flatten(-2).to(x.dtype)


@register("model.pe", "alibi")
class Alibi(Positions):
    """Press et al. 2022: head h of H adds -2^(-8h/H) * |distance|. In an encoder, left and right look alike."""

    def bias(self, q: Tensor, distance: Tensor) -> Tensor:
        heads = self.config.heads
        slopes = 2 ** (torch.arange(1, heads + 1, device=q.device) * (-8 / heads))
        return -slopes.view(1, heads, 1, 1) * distance.abs()  # (1, H, T, S)


@register("model.pe", "none")
class NoPositions(Positions):
    """An encoder then cannot tell the order of its tokens."""


def build_positions(config: ModelConfig, causal: bool, depth: int) -> list[Positions]:
    """The scheme of each layer. Layers with the same scheme share one module, unless it is `per_layer`."""
    latest: dict[str, Positions] = {}
    schemes = []
    for index in range(depth):
        own = config.for_layer(index)
        scheme: type[Positions] = registry.find("model.pe", own.pe).load()
        if scheme.per_layer or own.pe not in latest:
            latest[own.pe] = scheme(own, causal)
        schemes.append(latest[own.pe])
    return schemes
