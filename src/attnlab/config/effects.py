"""What became of the user's own choices, once the layers are folded."""

from typing import Any

from attnlab.config.budget import keys_of_size
from attnlab.config.build import show
from attnlab.config.layers import RIVALS, Layer, Layers, fold
from attnlab.config.recipe import STRONG


def asked_for(layers: Layers, values: dict[str, Any], idle: dict[str, str]) -> dict[str, str | None]:
    """Each typed key and the ablation, with the reason why it has no effect, or None."""
    asked: dict[str, str | None] = {}
    for key, value in layers.typed.values.items():
        reason = idle.get(key)
        if values[key] != value:
            rivals = [rival for rival in RIVALS.get(key, []) if values[rival] is not None]
            reason = f"{rivals[0]} comes later and clears it" if rivals else "the variant or ablation replaces it"
        elif key == "model.size" and value is not None and keys_of_size(1).keys() <= {*layers.chosen, *idle}:
            reason = "other keys set the number of layers, the number of heads and both widths"
        asked[f"{key}={show(value)}"] = reason
    if layers.ablation.values:
        reasons = [idle.get(key) for key in layers.ablation.values]
        asked[layers.ablation.origin] = reasons[0] if all(reasons) else None
    return asked


def notices_for(groups: list[str], layers: Layers, values: dict[str, Any], origins: dict[str, Layer]) -> list[str]:
    return [
        *_replaced_presets(groups, layers, values, origins),
        *_replaced_keys(layers, values, origins),
        *_optimizer_notices(layers, origins),
    ]


def _replaced_keys(layers: Layers, values: dict[str, Any], origins: dict[str, Layer]) -> list[str]:
    return [
        f"{origins[key].origin} replaces {key}={show(value)}."
        for key, value in layers.typed.values.items()
        if origins[key] is not layers.typed and values[key] != value
    ]


def _replaced_presets(
    groups: list[str], layers: Layers, values: dict[str, Any], origins: dict[str, Layer]
) -> list[str]:
    """A study comes after a typed `model=` or `optimizer=`, which its user may not expect."""
    notices = []
    for preset in [group for group in groups if group.startswith(("model=", "optimizer="))]:
        group = preset.partition("=")[0]
        own, _ = fold([layer for layer in layers.files if layer.origin.startswith(f"{group}/")])
        lost = [key for key in own if origins[key].origin.startswith("study/") and values[key] != own[key]]
        if lost:
            notices.append(
                f"The study overrides {preset} with {' '.join(f'{key}={show(values[key])}' for key in lost)}. "
                "To use other values, set these keys on the command line."
            )
    return notices


def _optimizer_notices(layers: Layers, origins: dict[str, Layer]) -> list[str]:
    chosen = layers.chosen
    if "optimizer.name" not in chosen or {"optimizer.lr", "optimizer.schedule"} <= chosen.keys():
        return []
    if origins["optimizer.schedule"] in layers.corpus and any(layer.origin == STRONG for layer in layers.files):
        return ["optimizer.name replaces the optimizer of model=strong. The corpus's recipe gives its other settings."]
    return [
        "optimizer.name changes only the algorithm, and keeps the learning rate and the schedule. "
        "To get the optimizer's own settings too, write optimizer=NAME."
    ]
