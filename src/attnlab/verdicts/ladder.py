"""From the stored runs of a row and its baseline on each rung, to the row's speed-ups and its trend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.scales import ACROSS_VOCABULARIES
from attnlab.verdicts.speedup import Curve, SpeedUp, speedups
from attnlab.verdicts.trend import Trend, trend

# With any other verdict, a rung's losses would mislead.
SOUND = ("better", "worse", "equivalent", "unclear", "too few seeds", "same as baseline")

Obstacle = Literal["", "too few rungs", "not comparable", "equal cost", "rises"]
Cost = Callable[[StoredRun], float]


@dataclass(frozen=True)
class Rung:
    ours: Sequence[StoredRun]  # whatever their status
    theirs: Sequence[StoredRun]
    verdict: str
    is_complete: bool = True  # False while a run that it needs has not ended, or has failed
    is_unconfirmed: bool = False  # these seeds gave a win, but fresh ones did not

    @property
    def seeds(self) -> set[int]:
        """Those with which both sides have finished."""
        return set(_by_seed(self.ours)) & set(_by_seed(self.theirs))

    @property
    def has_diverged(self) -> bool:
        return any(run.status == "diverged" for run in (*self.ours, *self.theirs))

    @property
    def counts(self) -> bool:
        """A rung under way must not take seeds from the complete ones."""
        needed = 1 if self.is_complete else ENOUGH_SEEDS
        is_sound = self.verdict in SOUND and not self.has_diverged and not self.is_unconfirmed
        return is_sound and len(self.seeds) >= needed


@dataclass(frozen=True)
class Climb:
    """What a ladder says about one row. Rungs are numbered from 0, which is the lowest."""

    trend: Trend
    is_complete: bool  # until then, the trend is unclear
    counted: tuple[int, ...]  # the rungs that the curves go through
    obstacle: Obstacle = ""  # why there is no speed-up
    loss: str = ""  # the metric that the curves have
    seeds: tuple[int, ...] = ()  # those that all counted rungs share
    speedups: dict[int, SpeedUp] = field(default_factory=dict)  # in FLOPs, by rung
    time_speedups: dict[int, SpeedUp] = field(default_factory=dict)  # empty if the runs' machines differ


def climb(rungs: Sequence[Rung], metric: str, in_rounds: bool) -> Climb:
    """`metric` is the one that the verdicts are about, and `in_rounds` stands for seed=auto."""
    counted = tuple(number for number, rung in enumerate(rungs) if rung.counts)
    seeds = tuple(sorted(set.intersection(*(rungs[number].seeds for number in counted)))) if counted else ()
    ours = {seed: [_by_seed(rungs[number].ours)[seed] for number in counted] for seed in seeds}
    theirs = {seed: [_by_seed(rungs[number].theirs)[seed] for number in counted] for seed in seeds}
    lines = [*ours.values(), *theirs.values()]
    runs = [run for line in lines for run in line]
    loss = loss_metric(runs, metric)
    flops = flops_of(runs)

    def measured(cost: Cost) -> dict[int, SpeedUp]:
        our_curves = {seed: _curve(line, cost, loss) for seed, line in ours.items()}
        their_curves = {seed: _curve(line, cost, loss) for seed, line in theirs.items()}
        by_rung = zip(counted, speedups(our_curves, their_curves, in_rounds), strict=True)
        return {number: speedup for number, speedup in by_rung if speedup}

    obstacle = _obstacle(lines, flops, loss)
    in_flops = {} if obstacle else measured(flops)
    is_timed = len({run.machine for run in runs}) == 1 and all(map(_seconds, runs))
    in_seconds = measured(_seconds) if is_timed and not obstacle else {}

    found: Trend = "unclear"
    is_complete = all(rung.is_complete for rung in rungs)
    if counted and is_complete:
        top = len(rungs) - 1
        verdicts = [rung.verdict for number, rung in enumerate(rungs) if rung.verdict in SOUND or number == top]
        found = trend(verdicts, in_flops.get(counted[0]), in_flops.get(top))
    return Climb(found, is_complete, counted, obstacle, loss, seeds, in_flops, in_seconds)


def loss_metric(runs: Sequence[StoredRun], metric: str) -> str:
    """The loss that compares these finished runs: per token, or else per byte. Empty if there is none."""
    name, _, length = metric.partition("_at_")
    own = [f"loss_at_{length}"] if length and name in ("loss", "perplexity") else ["loss", ACROSS_VOCABULARIES]
    for loss in own:
        all_have_it = all(run.figures.get(f"test_{loss}") is not None for run in runs)
        if all_have_it and len({run.evaluation(loss) for run in runs}) == 1:
            return loss
    return ""


def flops_of(runs: Sequence[StoredRun]) -> Cost:
    """Counted FLOPs and estimated ones must not meet in one ratio. Records of format 1 may have no count."""
    return counted_flops if all(map(counted_flops, runs)) else _estimated_flops


def counted_flops(run: StoredRun) -> float:
    return run.figures["train_flops"] or 0.0


def _estimated_flops(run: StoredRun) -> float:
    """6 * parameters * tokens"""
    tokens = (run.figures["tokens_per_second"] or 0.0) * _seconds(run)
    return 6 * (run.figures["active_parameters"] or 0.0) * tokens


def _seconds(run: StoredRun) -> float:
    return run.figures["train_seconds"] or 0.0


def _by_seed(runs: Sequence[StoredRun]) -> dict[int, StoredRun]:
    return {run.seed: run for run in runs if run.status == "finished"}


def _curve(line: Sequence[StoredRun], cost: Cost, loss: str) -> Curve:
    return Curve([cost(run) for run in line], [run.figures[f"test_{loss}"] or 0.0 for run in line])


def _obstacle(lines: list[list[StoredRun]], flops: Cost, loss: str) -> Obstacle:
    """A line has the runs of one row with one seed."""
    if not lines or len(lines[0]) < 2:
        return "too few rungs"
    if not loss:
        return "not comparable"
    curves = [_curve(line, flops, loss) for line in lines]
    if any(higher >= lower for curve in curves for lower, higher in pairwise(curve.losses)):
        return "rises"
    if any(higher <= lower for curve in curves for lower, higher in pairwise([0, *curve.costs])):
        return "equal cost"
    return ""
