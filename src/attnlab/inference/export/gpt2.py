"""Hugging Face's GPT2LMHeadModel. training/gpt2.py reads the same format."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.inference.export.layout import Format, causal_attention
from attnlab.model.multihead import split_heads
from attnlab.training.gpt2 import RENAMED
from attnlab.training.state import Weights

ACTIVATIONS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {  # our name -> their name, and what it means
    "gelu_tanh": ("gelu_new", partial(F.gelu, approximate="tanh")),
    "gelu": ("gelu", F.gelu),
    "relu": ("relu", F.relu),
    "silu": ("silu", F.silu),
    "squared_relu": ("relu2", lambda x: F.relu(x).square()),
}


class GPT2(Format):
    name = "GPT-2"
    required = Format.required | {"model.pe": ("learned",), "model.activation": tuple(ACTIVATIONS)}

    def settings(self) -> dict[str, Any]:
        config = self.config
        return {
            "architectures": ["GPT2LMHeadModel"],
            "model_type": "gpt2",
            "n_embd": config.d_model,
            "n_layer": config.layers,
            "n_head": config.heads,
            "n_inner": config.d_ff,
            "n_positions": config.max_positions,
            "activation_function": ACTIVATIONS[config.activation][0],
            "layer_norm_epsilon": 1e-5,
            "embd_pdrop": config.dropout,
            "resid_pdrop": config.dropout,
            "attn_pdrop": config.attention_dropout,
        }

    def weights(self, ours: Weights) -> Weights:
        """GPT-2 stores its linear layers transposed, joins query, key and value, and always has biases."""
        theirs = {"wte.weight": ours["embedding.weight"], "wpe.weight": ours["decoder.positions.0.table.weight"]}

        def put(name: str, *modules: str) -> None:
            pairs = [(ours[f"decoder.{module}.weight"], ours.get(f"decoder.{module}.bias")) for module in modules]
            theirs[f"{name}.weight"] = torch.cat([weight for weight, _ in pairs]).t()
            theirs[f"{name}.bias"] = torch.cat([torch.zeros(len(w)) if bias is None else bias for w, bias in pairs])

        put("ln_f", "norm")
        for index in range(self.config.layers):
            for name, module in RENAMED.items():
                put(f"h.{index}.{name}", f"layers.{index}.{module}")
            attention = f"layers.{index}.self_attention.sublayer"
            put(f"h.{index}.attn.c_attn", f"{attention}.query", f"{attention}.key", f"{attention}.value")
        head = {} if self.config.tie_embeddings else {"lm_head.weight": ours["head.weight"]}
        return {f"transformer.{name}": each for name, each in theirs.items()} | head

    def logits(self, weights: Weights, tokens: Tensor) -> Tensor:
        def pair(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

        def linear(x: Tensor, name: str) -> Tensor:
            return x @ pair(name)[0] + pair(name)[1]

        def norm(x: Tensor, name: str) -> Tensor:
            return F.layer_norm(x, x.shape[-1:], *pair(name))

        embedding, activation = weights["transformer.wte.weight"], ACTIVATIONS[self.config.activation][1]
        x = embedding[tokens] + weights["transformer.wpe.weight"][: tokens.shape[1]]
        for layer in (f"h.{index}" for index in range(self.config.layers)):
            q, k, v = split_heads(
                linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn"), self.config.key_width
            ).chunk(3, 1)
            x = x + linear(causal_attention(q, k, v), f"{layer}.attn.c_proj")
            x = x + linear(activation(linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")), f"{layer}.mlp.c_proj")
        return norm(x, "ln_f") @ weights.get("lm_head.weight", embedding).T
