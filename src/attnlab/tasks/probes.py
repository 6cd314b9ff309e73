"""Attention maps for one input, with the tokens that label their axes."""

import copy
from dataclasses import dataclass

import numpy as np
import torch

from attnlab.model.base import Model
from attnlab.model.inspection import attention_maps
from attnlab.tasks.base import Prediction, Task


@dataclass(frozen=True)
class AttentionMap:
    weights: np.ndarray  # (layers, heads, queries, keys)
    queries: list[str]
    keys: list[str]


def attention_for(
    task: Task, model: Model, text: str, output: Prediction, most_tokens: int | None = None
) -> dict[str, AttentionMap]:
    """`encoder`, `decoder` and `cross`, as far as the model has them, with the first `most_tokens` of the output."""
    written = task.tokenizer.encode([output.text])[0] if output.ids is None else list(output.ids)
    ids = task.view(text, written[:most_tokens])
    tokens = {stack: task.tokenizer.pieces(row) for stack, row in ids.items()}
    if task.config.model.pooling == "cls":
        tokens["encoder"].insert(0, "[CLS]")
    maps = attention_maps(_twin(model), *(torch.tensor([row], device=model.device) for row in ids.values()))
    axes = {"encoder": ("encoder", "encoder"), "decoder": ("decoder", "decoder"), "cross": ("decoder", "encoder")}
    return {
        kind: AttentionMap(weights.numpy(), *(tokens[stack] for stack in axes[kind])) for kind, weights in maps.items()
    }


def _twin(model: Model) -> Model:
    """New modules around the same weights. Recording changes a module, and another thread may be using the model."""
    kept = [
        tensor for module in model.modules() for tensor in vars(module).values() if isinstance(tensor, torch.Tensor)
    ]
    return copy.deepcopy(model, {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers(), *kept)})
