"""What the formats share."""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.base import BuiltInModel, Model
from attnlab.model.multihead import join_heads
from attnlab.training.state import Weights
from attnlab.training.weights import copy_weights

# Every format can hold any value of these. Most are sizes, or matter only in training.
FREE_KEYS = tuple(
    f"model.{name}"
    for name in (
        *("d_model", "layers", "heads", "d_ff", "bias", "tie_embeddings", "max_positions", "rope_base"),
        *("dropout", "attention_dropout", "ffn_dropout", "cheap_dropout", "embedding_gain", "init", "kernels", "check"),
        *("scale_scores", "scale_embeddings", "mup_width"),  # `plain_weights` moves these into the weights
    )
)


class Format:
    name: ClassVar[str]
    required: ClassVar[dict[str, tuple[Any, ...]]] = {"model.architecture": ("decoder",)}  # key -> its valid values
    free_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: ModelConfig) -> None:
        self.config = config

    @staticmethod
    def other_obstacles(config: ModelConfig) -> list[str]:
        return []

    def settings(self) -> dict[str, Any]:
        """For config.json."""
        raise NotImplementedError

    def weights(self, ours: Weights) -> Weights:
        raise NotImplementedError

    def logits(self, weights: Weights, tokens: Tensor) -> Tensor:
        """What the format computes from its own weights, without any code of model/ that a user may have edited."""
        raise NotImplementedError


def plain_weights(model: Model) -> Weights:
    """The weights of an equal model that scales neither embeddings nor logits, and divides scores by sqrt(d_k)."""
    assert isinstance(model, BuiltInModel)
    config = model.config
    weights = copy_weights(model)
    weights["embedding.weight"] *= model.embedding.scale
    # A tied head has now grown with the embeddings. The final norm makes up for that.
    head_factor = config.width_ratio * (model.embedding.scale if config.tie_embeddings else 1)
    for name in weights:
        if name.startswith("decoder.norm."):
            weights[name] /= head_factor
        elif ".query." in name:
            weights[name] *= config.score_scale * config.key_width**0.5
    return weights


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """(B, H, T, K) -> (B, T, H K)"""
    return join_heads(F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True))
