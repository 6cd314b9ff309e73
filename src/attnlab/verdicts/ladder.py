"""From the stored runs of a row and its baseline on each rung, to the row's speed-ups and its trend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Literal

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.scales import ACROSS_VOCABULARIES
from attnlab.verdicts.speedup import Curve, SpeedUp, speedups
from attnlab.verdicts.trend import Trend, trend
from attnlab.verdicts.verdict import Verdict

# With any other verdict, a rung's losses would mislead.
SOUND = ("better", "worse", "equivalent", "unclear", "too few seeds", "same as baseline")

Obstacle = Literal["", "too few rungs", "not comparable", "equal cost", "rises"]
Cost = Callable[[StoredRun], float]
Line = list[list[StoredRun]]  # the runs behind one curve: for each rung, those whose mean is its point


@dataclass(frozen=True)
class Rung:
    ours: Sequence[StoredRun]  # whatever their status
    theirs: Sequence[StoredRun]
    verdict: Verdict
    is_complete: bool = True  # False while a run that it needs has not ended, or has failed

    @property
    def seeds(self) -> set[int]:
        """Those with which both sides have finished. The seeds that chose a winner flatter it, and do not count."""
        finished = set(_by_seed(self.ours)) & set(_by_seed(self.theirs))
        return finished & set(self.verdict.differences) if self.verdict.first_stage else finished

    @property
    def has_diverged(self) -> bool:
        return any(run.status == "diverged" for run in (*self.ours, *self.theirs))

    @property
    def counts(self) -> bool:
        """A rung under way must not take seeds from the complete ones."""
        needed = 1 if self.is_complete else ENOUGH_SEEDS
        is_sound = self.verdict.word in SOUND and not self.has_diverged and self.verdict.is_confirmed is not False
        return is_sound and len(self.seeds) >= needed


@dataclass(frozen=True)
class Climb:
    """What a ladder says about one row. Rungs are numbered from 0, which is the lowest."""

    trend: Trend
    is_complete: bool  # until then, the trend is unclear
    counted: tuple[int, ...]  # the rungs that the curves go through
    obstacle: Obstacle = ""  # why there is no speed-up
    loss: str = ""  # the metric that the curves have
    seeds: tuple[int, ...] = ()  # one for each curve: those that the counted rungs share, apart from a confirmed one
    speedups: dict[int, SpeedUp] = field(default_factory=dict)  # in FLOPs, by rung
    time_speedups: dict[int, SpeedUp] = field(default_factory=dict)  # empty if the runs' machines differ


def climb(rungs: Sequence[Rung], metric: str, in_rounds: bool) -> Climb:
    """`metric` is the one that the verdicts are about, and `in_rounds` stands for seed=auto."""
    counted = tuple(number for number, rung in enumerate(rungs) if rung.counts)
    used = [rungs[number] for number in counted]
    dealt = _dealt_seeds(used)
    ours = {seed: _line([rung.ours for rung in used], own) for seed, own in dealt.items()}
    theirs = {seed: _line([rung.theirs for rung in used], own) for seed, own in dealt.items()}
    lines = [*ours.values(), *theirs.values()]
    runs = [run for line in lines for point in line for run in point]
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
        judged = [number for number, rung in enumerate(rungs) if rung.verdict.word in SOUND or number == top]
        found = trend([rungs[number].verdict.word for number in judged], [in_flops.get(number) for number in judged])
    return Climb(found, is_complete, counted, obstacle, loss, tuple(dealt), in_flops, in_seconds)


def _dealt_seeds(rungs: Sequence[Rung]) -> dict[int, list[list[int]]]:
    """For each curve, its seeds on each rung. Usually that is one and the same seed.

    A confirmed top rung has fresh seeds, which the lower rungs lack. They are dealt out to the curves like cards.
    So all of them count, and no run is in two curves, which the t interval needs.
    """
    if not rungs:
        return {}
    *lower, top = rungs
    if not (lower and top.verdict.is_confirmed):
        shared = sorted(set.intersection(*(rung.seeds for rung in rungs)))
        return {seed: [[seed] for _ in rungs] for seed in shared}
    fresh = sorted(top.seeds)
    shared = sorted(set.intersection(*(rung.seeds for rung in lower)))[: len(fresh)]
    return {seed: [[seed] for _ in lower] + [fresh[place :: len(shared)]] for place, seed in enumerate(shared)}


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


def _line(runs_by_rung: list[Sequence[StoredRun]], seeds_by_rung: list[list[int]]) -> Line:
    return [[_by_seed(runs)[seed] for seed in seeds] for runs, seeds in zip(runs_by_rung, seeds_by_rung, strict=True)]


def _curve(line: Line, cost: Cost, loss: str) -> Curve:
    costs = [fmean(map(cost, point)) for point in line]
    losses = [fmean(run.figures[f"test_{loss}"] or 0.0 for run in point) for point in line]
    return Curve(costs, losses)


def _obstacle(lines: list[Line], flops: Cost, loss: str) -> Obstacle:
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
