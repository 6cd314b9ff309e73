"""What became of the user's own choices, once the overlays are folded."""

from typing import Any

from attnlab.config.budget import keys_of_size
from attnlab.config.build import show
from attnlab.config.overlays import RIVALS, Overlay, Overlays, fold
from attnlab.config.recipe import STRONG


def asked_for(overlays: Overlays, values: dict[str, Any], idle: dict[str, str]) -> dict[str, str | None]:
    """Each typed key and the ablation, with the reason why it has no effect, or None."""
    asked: dict[str, str | None] = {}
    for key, value in overlays.typed.values.items():
        reason = idle.get(key)
        if values[key] != value:
            rivals = [rival for rival in RIVALS.get(key, []) if values[rival] is not None]
            reason = f"{rivals[0]} comes later and clears it" if rivals else "the variant or ablation replaces it"
        elif key == "model.size" and value is not None and keys_of_size(1).keys() <= {*overlays.chosen, *idle}:
            reason = "other keys set the number of layers, the number of heads and both widths"
        asked[f"{key}={show(value)}"] = reason
    if overlays.ablation.values:
        reasons = [idle.get(key) for key in overlays.ablation.values]
        asked[overlays.ablation.origin] = reasons[0] if all(reasons) else None
    return asked


def notices_for(
    groups: list[str], overlays: Overlays, values: dict[str, Any], origins: dict[str, Overlay]
) -> list[str]:
    return [
        *_replaced_presets(groups, overlays, values, origins),
        *_replaced_keys(overlays, values, origins),
        *_optimizer_notices(overlays, origins),
    ]


def _replaced_keys(overlays: Overlays, values: dict[str, Any], origins: dict[str, Overlay]) -> list[str]:
    return [
        f"{origins[key].origin} replaces {key}={show(value)}."
        for key, value in overlays.typed.values.items()
        if origins[key] is not overlays.typed and values[key] != value
    ]


def _replaced_presets(
    groups: list[str], overlays: Overlays, values: dict[str, Any], origins: dict[str, Overlay]
) -> list[str]:
    """A study comes after a typed `model=` or `optimizer=`, which its user may not expect."""
    notices = []
    for preset in [group for group in groups if group.startswith(("model=", "optimizer="))]:
        group = preset.partition("=")[0]
        own, _ = fold([overlay for overlay in overlays.files if overlay.origin.startswith(f"{group}/")])
        lost = [key for key in own if origins[key].origin.startswith("study/") and values[key] != own[key]]
        if lost:
            notices.append(
                f"The study overrides {preset} with {' '.join(f'{key}={show(values[key])}' for key in lost)}. "
                "To use other values, set these keys on the command line."
            )
    return notices


def _optimizer_notices(overlays: Overlays, origins: dict[str, Overlay]) -> list[str]:
    chosen = overlays.chosen
    if "optimizer.name" not in chosen or {"optimizer.lr", "optimizer.schedule"} <= chosen.keys():
        return []
    if origins["optimizer.schedule"] in overlays.corpus and any(overlay.origin == STRONG for overlay in overlays.files):
        return ["optimizer.name replaces the optimizer of model=strong. The corpus's recipe gives its other settings."]
    return [
        "optimizer.name changes only the algorithm, and keeps the learning rate and the schedule. "
        "To get the optimizer's own settings too, write optimizer=NAME."
    ]
