"""Hugging Face's LlamaForCausalLM."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.inference.export.layout import Format, causal_attention
from attnlab.model.multihead import split_heads
from attnlab.training.state import Weights

RENAMED = {
    "self_attention.norm": "input_layernorm",
    "self_attention.sublayer.query": "self_attn.q_proj",
    "self_attention.sublayer.key": "self_attn.k_proj",
    "self_attention.sublayer.value": "self_attn.v_proj",
    "self_attention.sublayer.output": "self_attn.o_proj",
    "feed_forward.norm": "post_attention_layernorm",
    "feed_forward.sublayer.output": "mlp.down_proj",
}
EPSILON = 1e-6


class Llama(Format):
    name = "Llama"
    required = Format.required | {
        "model.pe": ("rope",),
        "model.norm_type": ("rmsnorm",),
        "model.activation": ("swiglu",),
    }
    free_keys = ("model.kv_heads", "model.d_k", "model.d_v")

    @staticmethod
    def other_obstacles(config: ModelConfig) -> list[str]:
        found = []
        if config.value_width != config.key_width:
            found.append(f"model.d_v={config.value_width} together with model.d_k={config.key_width}")
        if config.d_model % config.heads:
            found.append(f"model.heads={config.heads} that does not divide model.d_model")
        return found

    def settings(self) -> dict[str, Any]:
        config = self.config
        return {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": config.d_model,
            "num_hidden_layers": config.layers,
            "num_attention_heads": config.heads,
            "num_key_value_heads": config.kv_heads or config.heads,
            "head_dim": config.key_width,
            "intermediate_size": config.d_ff,
            "max_position_embeddings": config.max_positions,
            "hidden_act": "silu",
            "rms_norm_eps": EPSILON,
            "rope_theta": config.rope_base,
            "attention_bias": config.bias,
            "mlp_bias": config.bias,
            "attention_dropout": config.attention_dropout,
        }

    def weights(self, ours: Weights) -> Weights:
        theirs = {
            "model.embed_tokens.weight": ours["embedding.weight"],
            "model.norm.weight": ours["decoder.norm.weight"],
        }
        for index in range(self.config.layers):
            for kind in ("weight", "bias"):
                old, new = f"decoder.layers.{index}.{{}}.{kind}".format, f"model.layers.{index}.{{}}.{kind}".format
                theirs |= {new(name): ours[old(module)] for module, name in RENAMED.items() if old(module) in ours}
                hidden = ours.get(old("feed_forward.sublayer.hidden"))
                if hidden is not None:
                    theirs[new("mlp.gate_proj")], theirs[new("mlp.up_proj")] = hidden.chunk(2)
                    for name in map(new, ("self_attn.q_proj", "self_attn.k_proj")):
                        theirs[name] = self.in_halves(theirs[name])
        return theirs | ({} if self.config.tie_embeddings else {"lm_head.weight": ours["head.weight"]})

    def in_halves(self, rows: Tensor) -> Tensor:
        """We rotate the pairs (0, 1), (2, 3), ... of a head, and Llama rotates (0, K/2), (1, K/2 + 1), ..."""
        return rows.unflatten(0, (-1, self.config.key_width // 2, 2)).transpose(1, 2).flatten(0, 2)

    def logits(self, weights: Weights, tokens: Tensor) -> Tensor:
        width = self.config.key_width
        angle = torch.arange(tokens.shape[1])[:, None] * self.config.rope_base ** (-torch.arange(0, width, 2) / width)

        def linear(x: Tensor, name: str) -> Tensor:
            return F.linear(x, weights[f"model.{name}.weight"], weights.get(f"model.{name}.bias"))

        def norm(x: Tensor, name: str) -> Tensor:
            return F.rms_norm(x, x.shape[-1:], weights[f"model.{name}.weight"], EPSILON)

        def rotate(x: Tensor) -> Tensor:
            a, b = x.chunk(2, dim=-1)
            return torch.cat([a * angle.cos() - b * angle.sin(), b * angle.cos() + a * angle.sin()], dim=-1)

        embedding = weights["model.embed_tokens.weight"]
        x = embedding[tokens]
        for layer in (f"layers.{index}" for index in range(self.config.layers)):
            y = norm(x, f"{layer}.input_layernorm")
            q, k, v = (split_heads(linear(y, f"{layer}.self_attn.{name}_proj"), width) for name in "qkv")
            x = x + linear(causal_attention(rotate(q), rotate(k), v), f"{layer}.self_attn.o_proj")
            y = norm(x, f"{layer}.post_attention_layernorm")
            gated = F.silu(linear(y, f"{layer}.mlp.gate_proj")) * linear(y, f"{layer}.mlp.up_proj")
            x = x + linear(gated, f"{layer}.mlp.down_proj")
        return norm(x, "norm") @ weights.get("lm_head.weight", embedding).T
