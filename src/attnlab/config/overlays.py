"""Which value wins. A run's settings are one list of overlays, and each overlay overrides those before it."""

from dataclasses import dataclass, field
from typing import Any

# Each of these keys says the same thing in another unit, so setting one clears the others.
LENGTHS = ("train.epochs", "train.max_steps", "train.tokens_per_parameter")
BATCHES = ("train.batch_size", "train.batch_tokens")
RIVALS = {key: [other for other in keys if other != key] for keys in (LENGTHS, BATCHES) for key in keys}


@dataclass(frozen=True)
class Overlay:
    origin: str  # for messages, such as "study/heads" or "ablation=no_pe"
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key
    is_from_file: bool = False


@dataclass(frozen=True)
class Overlays:
    corpus: list[Overlay]  # the defaults, then the corpus's recipe
    files: list[Overlay]  # the presets, then the study
    typed: Overlay
    variant: Overlay = Overlay("variant")
    ablation: Overlay = Overlay("ablation")
    task: Overlay = Overlay("task")  # the task's recipe
    inherited: tuple[Overlay, ...] = ()  # what a teacher and `init_from` decide

    def in_order(self) -> list[Overlay]:
        return [*self.corpus, *self.files, self.task, *self.inherited, self.typed, self.variant, self.ablation]

    @property
    def chosen(self) -> dict[str, Any]:
        """What was asked for by name, and not by a recipe or a preset."""
        return self.typed.values | self.variant.values | self.ablation.values


def fold(overlays: list[Overlay]) -> tuple[dict[str, Any], dict[str, Overlay]]:
    """The value of each key, and the overlay that decided it."""
    values: dict[str, Any] = {}
    origins: dict[str, Overlay] = {}
    for overlay in overlays:
        for key, value in overlay.values.items():
            values[key] = value
            origins[key] = overlay
            if key in RIVALS and value is not None:
                values |= dict.fromkeys(RIVALS[key])
                origins |= dict.fromkeys(RIVALS[key], overlay)
    return values, origins
