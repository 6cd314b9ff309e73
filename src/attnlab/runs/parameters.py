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
        stack, *inside = (part for part in name.split(".") if not part.isdigit())
        if stack == "network" and inside[1:]:  # a user's whole model
            stack, inside = inside[0], inside[-1:]
        if inside[:2] == ["layers", "layers"]:  # a user's stack holds them
            inside = inside[1:]
        if inside[:1] == ["layers"]:
            inside = inside[2:] if inside[2:3] == ["norm"] else inside[1:]
        counts[f"{stack}.{inside[0]}" if inside[1:] else stack] += size
    return dict(counts)


def stored_sizes(weights: Path) -> list[tuple[str, int]]:
    """From the header of a safetensors file. Empty if the file is missing or damaged."""
    try:
        with weights.open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), LONGEST_HEADER)))
        return [(name, math.prod(each["shape"])) for name, each in header.items() if name != "__metadata__"]
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        return []
