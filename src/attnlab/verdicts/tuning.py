"""`sweep.tune`: the next value to try for a row, or its best one. A pure function of the validation scores so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from attnlab.runs.stored_sweep import Trials
from attnlab.verdicts.scales import Scale, scale_of
from attnlab.verdicts.verdict import Score

MOST_VALUES = 7
TUNING_SEED = 1000  # never judged: the luck that made a value win must not count for its row
TUNING_SEEDS = (TUNING_SEED, TUNING_SEED + 1, TUNING_SEED + 2)  # the later ones only decide a doubtful choice
MOST_REPEATS = 7  # runs after the search: three values with all three seeds, of which two have had the first
CLIFF = 5  # margins
USUAL_MARGIN = 0.02  # as a share of the best score, for a metric that has no margin

Trial = tuple[float, int]  # a value and a seed


@dataclass(frozen=True)
class Search:
    """`edge`: the best value lacks a worse one on some side. `diverged`: every value did."""

    state: Literal["waiting", "found", "edge", "diverged", "failed"]
    tried: tuple[float, ...]  # in order, with those that are needed next
    value: float | None = None  # for the judged runs
    repeats: tuple[Trial, ...] = ()  # the further runs that decide a doubtful choice, with those that are needed next

    @property
    def trials(self) -> list[Trial]:
        return [*((value, TUNING_SEED) for value in self.tried), *self.repeats]


def tune(trials: Trials, losses: Mapping[Trial, Score], metric: str) -> Search:
    """A search with one seed, and then the further seeds. Sweeps and tables both call this."""
    first = {value: loss for (value, seed), loss in losses.items() if seed == TUNING_SEED}
    found = search(trials.ladder, trials.start, first, trials.is_downward)
    if not trials.has_further_seeds:
        return found
    return with_further_seeds(found, trials.ladder, losses, scale_of(metric, "lower"))


def search(values: Sequence[float], start: float, losses: Mapping[float, Score], downward: bool = False) -> Search:
    """`values` are the valid ones, each twice the last. `losses` has a score for each one tried; lower is better.

    It begins with the start and the value above it, or with `downward` the value below it.
    """
    first = values.index(start)
    low = max(min(first - 1 if downward else first, len(values) - 2), 0)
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


def with_further_seeds(found: Search, values: Sequence[float], losses: Mapping[Trial, Score], scale: Scale) -> Search:
    """One seed can be lucky. So a choice that is close, or stands beside a cliff, must beat its neighbour again."""
    if found.value is None or found.state == "diverged":
        return found
    numbers = {trial: _number(loss, scale) for trial, loss in losses.items()}
    best = numbers[found.value, TUNING_SEED]
    margin = scale.margin_for_test or USUAL_MARGIN * abs(best)
    at = values.index(found.value)
    # How much worse the neighbours are: -1 is the one below, and 1 the one above.
    sides = [side for side in (-1, 1) if 0 <= at + side < len(values) and values[at + side] in found.tried]
    gaps = {side: numbers[values[at + side], TUNING_SEED] - best for side in sides}

    cliff = _side_of_cliff(gaps, margin)
    close = [side for side in sides if gaps[side] < margin]
    if cliff:  # step back from it, at most twice
        rivals = [values[index] for index in (at - cliff, at - 2 * cliff) if 0 <= index < len(values)]
    elif close:
        rivals = [values[at + min(close, key=gaps.__getitem__)]]
    else:
        return found

    # Beside a cliff a value is only as good as its worst seed, since a row that is erratic never gets a verdict.
    summary = max if cliff else fmean
    chosen = found.value
    for rival in rivals:
        seeds = _seeds_of_duel(chosen, rival, numbers, margin)
        trials = [(value, seed) for seed in seeds for value in (chosen, rival)]
        found = replace(found, repeats=found.repeats + tuple(trial for trial in trials if trial not in found.trials))
        if any(losses.get(trial) == "failed" for trial in trials):
            return replace(found, state="failed", value=None)
        if any(trial not in losses for trial in trials):
            return replace(found, state="waiting", value=None)
        ours, theirs = (summary([numbers[value, seed] for seed in seeds]) for value in (chosen, rival))
        if ours <= theirs and ours < math.inf:
            break
        chosen = rival
    return replace(found, value=chosen)


def _number(loss: Score, scale: Scale) -> float:
    return math.inf if isinstance(loss, str) else scale.for_test(loss)


def _side_of_cliff(gaps: Mapping[int, float], margin: float) -> int:
    """0 if there is none. Too high a value fails suddenly, and too low a value is only slow, unless it diverges."""
    below, above = gaps.get(-1, 0.0), gaps.get(1, 0.0)
    if above > max(CLIFF * margin, 2 * below):
        return 1
    return -1 if below == math.inf and above < math.inf else 0


def _seeds_of_duel(one: float, other: float, numbers: Mapping[Trial, float], margin: float) -> Sequence[int]:
    """Two, and a third if those two disagree about the difference by more than the margin."""
    two = TUNING_SEEDS[:2]
    if any((value, seed) not in numbers for value in (one, other) for seed in two):
        return two
    first, second = (numbers[one, seed] - numbers[other, seed] for seed in two)
    return TUNING_SEEDS if abs(first - second) > margin else two
