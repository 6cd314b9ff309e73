"""Attention maps for one input, with the tokens that label their axes."""

from dataclasses import dataclass

import numpy as np
import torch

from attnlab.model.base import Model
from attnlab.model.inspection import attention_maps
from attnlab.tasks.base import Task


@dataclass(frozen=True)
class AttentionMap:
    weights: np.ndarray  # (layers, heads, queries, keys)
    queries: list[str]
    keys: list[str]


def attention_for(task: Task, model: Model, text: str, output: str) -> dict[str, AttentionMap]:
    """`encoder`, `decoder` and `cross`, as far as the model has them."""
    ids = task.view(text, output)
    tokens = {stack: task.tokenizer.pieces(row) for stack, row in ids.items()}
    if task.config.model.pooling == "cls":
        tokens["encoder"].insert(0, "[CLS]")
    maps = attention_maps(model, *(torch.tensor([row], device=model.device) for row in ids.values()))
    axes = {"encoder": ("encoder", "encoder"), "decoder": ("decoder", "decoder"), "cross": ("decoder", "encoder")}
    return {kind: AttentionMap(each.numpy(), *(tokens[stack] for stack in axes[kind])) for kind, each in maps.items()}
