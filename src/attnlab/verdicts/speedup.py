"""How many times more compute a baseline needs to reach a row's loss. It is interpolated, and never extrapolated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

import numpy as np

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.stats import Paired

Bound = Literal["", "more than", "less than"]
CONFIDENCE = 0.95
CONFIDENCE_IN_ROUNDS = 0.97  # seed=auto stops where the seeds happen to agree, which brings this down to 95%


@dataclass(frozen=True)
class Curve:
    """One seed of one row, from its lowest rung to its highest. The losses must fall."""

    costs: Sequence[float]
    losses: Sequence[float]

    def log_cost(self, loss: float) -> float:
        """On a monotone cubic through the rungs. Beyond the curve's ends, it is that of the nearest end."""
        return float(self._cubic(min(max(loss, self.losses[-1]), self.losses[0])))

    def straight_log_cost(self, loss: float) -> float:
        """The same on straight lines between the rungs."""
        return float(np.interp(loss, self.losses[::-1], np.log(self.costs[::-1])))

    @cached_property
    def _cubic(self) -> Any:
        from scipy.interpolate import PchipInterpolator  # slow to import, and only ladders need it

        return PchipInterpolator(self.losses[::-1], [math.log(cost) for cost in self.costs[::-1]])


@dataclass(frozen=True)
class SpeedUp:
    """On one rung. Where the curves do not overlap, only one of its limits is known."""

    effects: tuple[float, ...]  # the logarithm of each seed's speed-up
    bound: Bound = ""
    # How far the interpolation may be off, if that is known. All seeds share that error, so their spread misses it.
    doubt: float | None = 0.0
    confidence: float = CONFIDENCE

    @property
    def value(self) -> float | None:
        return None if self.bound else math.exp(Paired(self.effects).mean)

    @property
    def low(self) -> float | None:
        return None if self.bound == "less than" else self._limit(0)

    @property
    def high(self) -> float | None:
        return None if self.bound == "more than" else self._limit(1)

    def _limit(self, end: int) -> float | None:
        """An end of the 95% interval. Where there is no interval, a bound is given as it was measured."""
        test = Paired(self.effects)
        if test.n >= ENOUGH_SEEDS and test.varies and self.doubt is not None:
            low, high = test.interval(self.confidence)
            return math.exp((low - self.doubt, high + self.doubt)[end])
        return math.exp(test.mean) if self.bound else None


def speedups(ours: Mapping[int, Curve], theirs: Mapping[int, Curve], in_rounds: bool = False) -> list[SpeedUp | None]:
    """One for each rung, from the curves of a row and of its baseline, by seed. None where the seeds' bounds clash."""
    rungs = len(next(iter(ours.values())).losses)
    confidence = CONFIDENCE_IN_ROUNDS if in_rounds else CONFIDENCE
    found: list[SpeedUp | None] = []
    for rung in range(rungs):
        readings = [(ours[seed], theirs[seed], _loss_to_read(ours[seed], theirs[seed], rung)) for seed in sorted(ours)]
        effects = [baseline.log_cost(loss) - row.log_cost(loss) for row, baseline, loss in readings]
        straight = [baseline.straight_log_cost(loss) - row.straight_log_cost(loss) for row, baseline, loss in readings]
        # On power laws like those of real runs, the cubic is off by less than half its distance from straight lines.
        # Through two rungs, it is itself a straight line.
        doubt = abs(fmean(effects) - fmean(straight)) / 2 if rungs > 2 else None
        bounds = {_bound(*reading) for reading in readings} - {""}
        if len(bounds) > 1:
            found.append(None)
        else:
            found.append(SpeedUp(tuple(effects), bounds.pop() if bounds else "", doubt, confidence))
    return found


def _loss_to_read(ours: Curve, theirs: Curve, rung: int) -> float:
    """Both curves reach the worse of a rung's two losses. On the lowest rung, only the better one lies on both."""
    losses = ours.losses[rung], theirs.losses[rung]
    return min(losses) if rung == 0 else max(losses)


def _bound(ours: Curve, theirs: Curve, loss: float) -> Bound:
    if loss > ours.losses[0] or loss < theirs.losses[-1]:
        return "more than"
    if loss > theirs.losses[0] or loss < ours.losses[-1]:
        return "less than"
    return ""
