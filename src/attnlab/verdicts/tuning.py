"""`sweep.tune`: the next value to try for a row, or its best one. A pure function of the validation scores so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from attnlab.verdicts.verdict import Score

MOST_VALUES = 7
TUNING_SEED = 1000  # never judged: the luck that made a value win must not count for its row


@dataclass(frozen=True)
class Search:
    """`edge`: the best value lacks a worse one on some side. `diverged`: every value did."""

    state: Literal["waiting", "found", "edge", "diverged", "failed"]
    tried: tuple[float, ...]  # in order, with those that are needed next
    value: float | None = None  # for the judged runs


def search(values: Sequence[float], start: float, losses: Mapping[float, Score]) -> Search:
    """`values` are the valid ones, each twice the last. `losses` has a score for each one tried; lower is better."""
    first = values.index(start)
    low = min(first, max(len(values) - 2, 0))  # the start and the value above it, if there is one
    high = min(low + 1, len(values) - 1)
    while True:
        tried = tuple(values[low : high + 1])
        scores = [losses.get(value) for value in tried]
        if "failed" in scores:
            return Search("failed", tried)
        if None in scores:
            return Search("waiting", tried)
        numbers = [score if isinstance(score, float | int) else math.inf for score in scores]
        best = min(numbers)
        may_go_down = numbers[0] == best and low > 0
        may_go_up = numbers[-1] == best and high < len(values) - 1
        if len(tried) == MOST_VALUES or not (may_go_down or may_go_up):
            break
        # A lower value is the usual cure for divergence. After a tie, the side nearer to the start comes first.
        if may_go_down and (not may_go_up or best == math.inf or first - low < high - first):
            low -= 1
        else:
            high += 1
    if best == math.inf:
        return Search("diverged", tried, start)
    winners = [low + offset for offset, number in enumerate(numbers) if number == best]
    chosen = min(winners, key=lambda index: abs(index - first))
    return Search("edge" if best in (numbers[0], numbers[-1]) else "found", tried, values[chosen])
