"""How many times more compute a baseline needs to reach a row's loss. It is interpolated, and never extrapolated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.stats import Paired

Bound = Literal["", "more than", "less than"]


@dataclass(frozen=True)
class Curve:
    """One seed of one row, from its lowest rung to its highest. The losses must fall."""

    costs: Sequence[float]
    losses: Sequence[float]

    def log_cost(self, loss: float) -> float:
        """On a monotone cubic through the rungs. Beyond the curve's ends, it is that of the nearest end."""
        from scipy.interpolate import PchipInterpolator  # slow to import, and only ladders need it

        through_rungs = PchipInterpolator(self.losses[::-1], [math.log(cost) for cost in self.costs[::-1]])
        return float(through_rungs(min(max(loss, self.losses[-1]), self.losses[0])))


@dataclass(frozen=True)
class SpeedUp:
    """On one rung. Where the curves do not overlap, only one of its limits is known."""

    effects: tuple[float, ...]  # the logarithm of each seed's speed-up
    bound: Bound = ""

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
        """An end of the 95% interval. With too few seeds for an interval, a bound is given as it was measured."""
        test = Paired(self.effects)
        if test.n >= ENOUGH_SEEDS and test.varies:
            return math.exp(test.interval(0.95)[end])
        return math.exp(test.mean) if self.bound else None


def speedups(ours: Mapping[int, Curve], theirs: Mapping[int, Curve]) -> list[SpeedUp | None]:
    """One for each rung, from the curves of a row and of its baseline, by seed. None where the seeds' bounds clash."""
    rungs = len(next(iter(ours.values())).losses)
    found: list[SpeedUp | None] = []
    for rung in range(rungs):
        effects, bounds = zip(*(_effect(ours[seed], theirs[seed], rung) for seed in sorted(ours)), strict=True)
        kinds = set(bounds) - {""}
        if len(kinds) > 1:
            found.append(None)
        else:
            found.append(SpeedUp(effects, kinds.pop() if kinds else ""))
    return found


def _effect(ours: Curve, theirs: Curve, rung: int) -> tuple[float, Bound]:
    """Both curves reach the worse of a rung's two losses. On the lowest rung, only the better one lies on both."""
    losses = ours.losses[rung], theirs.losses[rung]
    loss = min(losses) if rung == 0 else max(losses)
    effect = theirs.log_cost(loss) - ours.log_cost(loss)
    if loss > ours.losses[0] or loss < theirs.losses[-1]:
        return effect, "more than"
    if loss > theirs.losses[0] or loss < ours.losses[-1]:
        return effect, "less than"
    return effect, ""
