"""What PyTorch says about the CUDA cards, and whether its build has code for them. Importing this needs no torch."""

import os
import re
from typing import Any

Card = dict[str, Any]  # plain values, as another process sends them in JSON
BUILDS = "https://pytorch.org/get-started/locally/"


def default_device() -> str:
    """What stands in for `auto` on a machine whose accelerator is reported but does not work."""
    return os.environ.get("ATTNLAB_DEVICE") or "auto"


def describe_cards() -> list[Card]:
    import torch

    return [describe_card(index) for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []


def describe_card(index: int) -> Card:
    import torch

    major, minor = torch.cuda.get_device_capability(index)
    return {
        "name": torch.cuda.get_device_name(index),
        "memory": torch.cuda.get_device_properties(index).total_memory,
        "capability": 10 * major + minor,
        "bf16": bool(torch.version.hip) or major >= 8,
        "built_for": [] if torch.version.hip else torch.cuda.get_arch_list(),
    }


def lacks_code(card: Card) -> str | None:
    """The cause and the remedy, if this PyTorch cannot run on the card."""
    capability = card["capability"]
    built = [(kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(card["built_for"]))]
    # Machine code (sm) also runs on later cards of its generation, and PTX (compute) on all later cards.
    if not built or any(n <= capability and (kind == "compute" or n // 10 == capability // 10) for kind, n in built):
        return None
    if capability >= min(number for _, number in built):
        advice = f"Install a newer build ({BUILDS}), or use device=cpu."
    elif capability >= 50:
        advice = f"Install the build for CUDA 12.6 ({BUILDS}), or use device=cpu."
    else:
        advice = "Use device=cpu."
    supported = " ".join(card["built_for"])
    return f"This build of PyTorch does not support the {card['name']} (sm_{capability}), only {supported}. {advice}"
