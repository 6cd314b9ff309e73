"""Looking inside a model: its parameters, and its attention weights."""

from collections import Counter, defaultdict

import torch
from torch import Tensor, nn

from attnlab.model.attention import Attention
from attnlab.model.layers import Stack


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def count_active_parameters(model: nn.Module) -> int:
    """Those that one token uses. A module such as a mixture of experts declares its `inactive_parameters`."""
    return count_parameters(model) - sum(getattr(module, "inactive_parameters", 0) for module in model.modules())


def parameter_table(model: nn.Module) -> str:
    """One line per module. A tied matrix counts once, where it first appears."""
    counts: Counter[str] = Counter()
    for name, parameter in model.named_parameters():
        counts[name.rpartition(".")[0].replace(".sublayer", "") or name] += parameter.numel()
    rows = [*counts.items(), ("Total", counts.total())]
    active = count_active_parameters(model)
    if active < counts.total():
        rows.append(("Active per token", active))
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"{name:<{width}} {count:>14,}" for name, count in rows)


@torch.no_grad()
def attention_maps(model: nn.Module, *inputs: Tensor) -> dict[str, list[tuple[int, Tensor]]]:
    """For a batch of one: `encoder`, `decoder` or `cross` -> the layer and the weights (H, T, S) of each call.

    Some layers may have no attention, and a user's stack may call a layer several times.
    """
    stacks = [module for module in model.modules() if isinstance(module, Stack)]
    blocks = [(index, block) for stack in stacks for index, block in enumerate(stack.blocks)]
    layer_of = {module: index for index, block in blocks for module in block.modules()}
    variants = {name: module for name, module in model.named_modules() if isinstance(module, Attention)}
    calls: dict[str, list[tuple[int, Tensor]]] = defaultdict(list)
    try:
        for name, variant in variants.items():
            stack = name.partition(".")[0]
            is_cross = "cross_attention" in name or (stack == "decoder" and not variant.causal)
            variant.recorded = _Recording(calls["cross" if is_cross else stack], layer_of.get(variant, 0))
        model(*inputs)
    finally:
        for variant in variants.values():
            variant.recorded = None
    return {kind: made for kind, made in calls.items() if made}


class _Recording(list[Tensor]):
    """Passes the weights of one layer on to a list that all layers share, so that it has the order of the calls."""

    def __init__(self, calls: list[tuple[int, Tensor]], layer: int) -> None:
        self.calls = calls
        self.layer = layer

    def append(self, weights: Tensor) -> None:
        self.calls.append((self.layer, weights[0].float().cpu()))
