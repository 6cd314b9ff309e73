"""A model's parameters by module, from the names and sizes of its tensors."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

LONGEST_HEADER = 10**7  # bytes


def by_module(sizes: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Summed over layers: `encoder.layers.1.self_attention.sublayer.key.bias` counts for `encoder.self_attention`."""
    counts: Counter[str] = Counter()
    for name, size in sizes:
        first, *rest = name.split(".")
        counts[_in_whole_model(rest) if first == "network" and rest else _in_stack(first, rest)] += size
    return dict(counts)


def _in_stack(stack: str, path: list[str]) -> str:
    inside = [part for part in path if not part.isdigit()]
    if inside[:2] == ["layers", "layers"]:  # a user's stack holds them
        inside = inside[1:]
    if inside[:1] == ["layers"] and inside[1:]:  # a stack's or a block's own parameter keeps its name
        return f"{stack}.{'norm' if inside[2:3] == ['norm'] else inside[1]}"
    return f"{stack}.{inside[0]}" if inside[1:] else stack


def _in_whole_model(path: list[str]) -> str:
    """`transformer.h.0.attn.c_proj.bias` counts for `h.attn`, and `transformer.wte.weight` for `wte`."""
    if path[1:] and path[-1] in ("weight", "bias"):
        path = path[:-1]
    numbers = [at for at, part in enumerate(path) if part.isdigit()]
    start = max(numbers[0] - 1, 0) if numbers else -1
    return ".".join([part for part in path[start:] if not part.isdigit()][:2]) or "network"


def stored_sizes(weights: Path) -> list[tuple[str, int]]:
    """From the header of a safetensors file. Empty if the file is missing or damaged."""
    try:
        with weights.open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), LONGEST_HEADER)))
        return [(name, math.prod(each["shape"])) for name, each in header.items() if name != "__metadata__"]
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        return []
