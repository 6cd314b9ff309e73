"""Attention maps for one input, with the tokens that label their axes."""

import copy
from dataclasses import dataclass

import numpy as np
import torch

from attnlab.model.base import Model
from attnlab.model.inspection import attention_maps
from attnlab.tasks.base import Prediction, Task

AXES = {"encoder": ("encoder", "encoder"), "decoder": ("decoder", "decoder"), "cross": ("decoder", "encoder")}
NO_MAPS = (
    "This model has no attention maps. attnlab can draw only the weights that its own attention computes, and this "
    "model has no attention, or computes it in a plugin."
)


@dataclass(frozen=True)
class AttentionMap:
    weights: np.ndarray  # (layers, heads, queries, keys)
    queries: list[str]
    keys: list[str]
    layers: list[str]  # such as "2", or "2 (2)" for the second call in that layer


def attention_for(
    task: Task, model: Model, text: str, output: Prediction, most_tokens: int | None = None
) -> dict[str, AttentionMap]:
    """`encoder`, `decoder` and `cross`, as far as the model has them, with the first `most_tokens` of the output."""
    written = task.tokenizer.encode([output.text])[0] if output.ids is None else list(output.ids)
    ids = task.view(text, written[:most_tokens])
    tokens = {stack: task.tokenizer.pieces(row) for stack, row in ids.items()}
    if task.config.model.pooling == "cls":
        tokens["encoder"].insert(0, "[CLS]")
    recorded = attention_maps(_twin(model), *(torch.tensor([row], device=model.device) for row in ids.values()))
    maps = {}
    for kind in (kind for kind in recorded if kind in AXES):
        queries, keys = (tokens[stack] for stack in AXES[kind])
        # A user's attention may work on other keys than the tokens, or with other heads than the other layers.
        calls = [
            (layer, weights) for layer, weights in recorded[kind] if weights.shape[1:] == (len(queries), len(keys))
        ]
        calls = [(layer, weights) for layer, weights in calls if len(weights) == len(calls[0][1])]
        if calls:
            stacked = torch.stack([weights for _, weights in calls]).numpy()
            maps[kind] = AttentionMap(stacked, queries, keys, _layer_names([layer for layer, _ in calls]))
    return maps


def _layer_names(layers: list[int]) -> list[str]:
    names = []
    for at, layer in enumerate(layers):
        call = layers[: at + 1].count(layer)
        names.append(f"{layer + 1}" if call == 1 else f"{layer + 1} ({call})")
    return names


def _twin(model: Model) -> Model:
    """New modules around the same weights. Recording changes a module, and another thread may be using the model."""
    kept = [
        tensor for module in model.modules() for tensor in vars(module).values() if isinstance(tensor, torch.Tensor)
    ]
    return copy.deepcopy(model, {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers(), *kept)})
