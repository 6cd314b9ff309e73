"""The FLOPs of a forward pass. They are counted on the model itself, so a plugin's parts count too."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from attnlab.config.build import changed
from attnlab.config.model import ModelConfig
from attnlab.config.schema import RunConfig
from attnlab.data.corpus import Corpus
from attnlab.data.tokens import Split
from attnlab.model.attention import Attention
from attnlab.runs.origin import find_model
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch
from attnlab.training.machine import random_state_kept
from attnlab.training.setup import prepare_task

EXAMPLES = 8
SAMPLED_TOKENS = 256
MOST_SCORES = 2**27  # in the attention of one layer, which is 0.5 GB


def flops_per_target(config: RunConfig, corpus: Corpus) -> int:
    """Over the first training examples. It builds a model of its own, and leaves the random streams as they were."""
    task, splits = prepare_task(config, corpus)
    examples = min(EXAMPLES, len(task.lengths(splits["train"], training=False)))
    batch = task.collate(splits["train"], np.arange(examples), None)
    return round(_forward_flops(task, config.model, batch) / len(batch.targets))


def training_flops_per_token(task: Task, split: Split) -> float | None:
    """A backward pass counts as two forward passes. None if the inputs are too long for the textbook attention."""
    config = task.config
    lengths = task.lengths(split, training=True)
    by_length = np.argsort(lengths, kind="stable")
    # Half of the tokens are in shorter examples than these. They are equally long, so there is little padding.
    middle = int(np.searchsorted(lengths[by_length].cumsum(), lengths.sum() / 2))
    length = max(1, int(lengths[by_length[middle]]))
    if config.model.heads * length**2 > MOST_SCORES:
        return None
    examples = min(EXAMPLES, max(1, SAMPLED_TOKENS // length))
    task = copy.copy(task)  # a user's task may count its steps
    with random_state_kept():
        batch = task.collate(split, by_length[middle : middle + examples], None)
    passes = 6 if config.train.r_drop else 3
    flops = passes * _forward_flops(task, config.model, batch)
    if config.distill.teacher:
        flops += _forward_flops(task, find_model(config.distill.teacher, config.output_dir).config.model, batch)
    return flops / batch.tokens


def _forward_flops(task: Task, shape: ModelConfig, batch: Batch) -> float:
    task = copy.copy(task)
    task.config = replace(task.config, model=changed(shape, {"kernels": "textbook"}))
    with random_state_kept():
        torch.manual_seed(0)
        model = task.build_model().eval()
        return needed_flops(model, lambda: task.loss(model, batch))


def needed_flops(model: nn.Module, forward: Callable[[], object]) -> float:
    """Of the matrix products and convolutions in `forward`, for a model that was built with the textbook kernels.

    The textbook form of a cheap attention still makes the whole (T, S) matrix. What its fast form saves is taken off.
    A part declares that with `sees`, or with a method `fast_flops`.
    """
    counter = FlopCounterMode(display=False)
    began: list[int] = []
    saved: list[float] = []

    def before(*_: object) -> None:
        began.append(counter.get_total_flops())

    def after(attention: Attention, arguments: tuple[Any, ...], keywords: dict[str, Any], output: Tensor) -> None:
        counted = counter.get_total_flops() - began.pop()
        q, _, v, *_ = [*arguments, *(keywords[name] for name in "qkv" if name in keywords)]
        batch, heads, queries, key_width = q.shape
        keys, value_width = v.shape[2:]
        dense = 2 * queries * keys * (key_width + value_width)  # in one head: Q K^T, and the weights times V
        if hasattr(attention, "fast_flops"):
            fast = min(dense, attention.fast_flops(queries, keys, key_width, value_width))  # type: ignore[operator]
        else:
            fast = dense * _share_seen(attention, queries, keys)
        if counted >= batch * heads * dense:  # else the part has computed a fast form itself
            saved.append(batch * heads * (dense - fast))

    with ExitStack() as hooks, torch.no_grad(), _unfused(), counter:
        for module in model.modules():
            if isinstance(module, Attention):
                hooks.enter_context(module.register_forward_pre_hook(before))
                hooks.enter_context(module.register_forward_hook(after, with_kwargs=True))
        forward()
    return counter.get_total_flops() - sum(saved)


def _share_seen(attention: Attention, queries: int, keys: int) -> float:
    """Of the pairs of a query and a key that full attention weighs, the share that this one `sees`."""
    position = torch.arange(keys)
    distance = position - position[-queries:, None]
    seen = attention.sees(distance)
    if seen is None:
        return 1.0
    allowed = distance <= 0 if attention.causal else torch.ones_like(distance, dtype=torch.bool)
    return float((seen & allowed).sum((-2, -1)).double().mean() / allowed.sum())


@contextmanager
def _unfused() -> Iterator[None]:
    """PyTorch counts nothing inside its fused CPU kernels."""
    was_enabled = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mkldnn.enabled = was_enabled
