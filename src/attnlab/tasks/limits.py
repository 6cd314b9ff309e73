"""How long targets may be, as measured on the training split. A run's record keeps the result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from attnlab.data.tokens import Split

SPARE_TOKENS = 10  # in an output limit that grows with the source
MOST_TARGET_TOKENS = 2048  # attention's memory grows with the square, so more must be asked for


@dataclass(frozen=True)
class Limits:
    length_ratio: float | None = None  # target tokens per source token
    target_length: int | None = None  # None if the targets fit data.max_length, and in format 1

    @classmethod
    def recorded(cls, data: dict[str, Any]) -> "Limits":
        """From the `data` field of a record, which may come from anyone."""
        ratio, length = data.get("length_ratio"), data.get("target_length")
        is_ratio = isinstance(ratio, float) and 0 < ratio < 1e6
        is_length = isinstance(length, int) and 0 < length <= 65_536
        return cls(ratio if is_ratio else None, length if is_length else None)


def length_ratio(train: Split, max_length: int) -> float:
    """Target tokens per source token that suffice for 999 in 1,000 pairs. The others may be misaligned."""
    assert train.target is not None
    sources, targets = train.source.lengths.clip(1, max_length), train.target.lengths + 1
    most = np.quantile((targets - SPARE_TOKENS) / sources, 0.999, method="higher")
    return round(float(max(most, 1.5 * targets.sum() / sources.sum())), 3)  # short pairs alone understate `most`


def target_length(train: Split, max_length: int) -> int | None:
    """Enough for 999 in 1,000 targets, with a tenth to spare for new text. None if `max_length` is enough."""
    assert train.target is not None
    nearly_all = np.quantile(train.target.lengths, 0.999, method="higher")
    usual = np.quantile(train.target.lengths, 0.99, method="lower")
    needed = int(min(nearly_all, 2 * usual))  # one huge target in a small corpus would slow every search
    if needed <= max_length or max_length >= MOST_TARGET_TOKENS:
        return None
    return min(needed + needed // 10, MOST_TARGET_TOKENS)
