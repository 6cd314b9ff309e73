"""Looking inside a model: its parameters, and its attention weights."""

from collections import Counter, defaultdict

import torch
from torch import Tensor, nn

from attnlab.model.attention import Attention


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
def attention_maps(model: nn.Module, *inputs: Tensor) -> dict[str, Tensor]:
    """For a batch of one: `encoder`, `decoder` or `cross` -> weights (layers, H, T, S)."""
    variants = {name: module for name, module in model.named_modules() if isinstance(module, Attention)}
    maps: dict[str, list[Tensor]] = defaultdict(list)
    try:
        for name, variant in variants.items():
            stack = name.partition(".")[0]
            is_cross = "cross_attention" in name or (stack == "decoder" and not variant.causal)
            variant.recorded = maps["cross" if is_cross else stack]
        model(*inputs)
    finally:
        for variant in variants.values():
            variant.recorded = None
    return {kind: torch.cat(layers).float().cpu() for kind, layers in maps.items() if layers}
