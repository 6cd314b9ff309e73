"""What goes into a verdict and what comes out, and the rules that both tests share."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, TypeVar

from attnlab.verdicts.scales import Scale

Key = TypeVar("Key", bound=Hashable)  # whatever the caller knows a row by
Score = float | Literal["diverged", "failed"]
Word = Literal[
    "",  # the row is compared with nothing
    "baseline",
    "better",
    "worse",
    "equivalent",
    "unclear",
    "too few seeds",
    "nothing learnt",
    "at the ceiling",
    "diverged",
    "baseline diverged",
    "failed",
    "baseline failed",
    "sees the future",
    "same as baseline",
    "not comparable",
    "no baseline",
]
# `waiting` needs runs to end, `failed` needs a run to be repeated, and `open` has used all its rounds.
Progress = Literal["done", "waiting", "failed", "open"]


@dataclass(frozen=True)
class Sample:
    """All that is known about one row."""

    scores: Mapping[int, Score]  # on test, by seed; a run that has not ended is absent
    runs: tuple[Hashable, ...] = ()  # their ids, in the order of the seeds; rows with equal settings share them
    evaluation: Hashable = None  # two rows' scores compare only where this is equal; None until a run has finished
    lacks_metric: bool = False
    chance: float | None = None  # the best score that a trivial predictor could reach with luck
    capped: frozenset[int] = frozenset()  # the seeds whose score the output limit or the tokenizer holds down
    sees_future: bool = False
    tuning_failed: bool = False

    @property
    def numbers(self) -> dict[int, float]:
        return {seed: score for seed, score in self.scores.items() if not isinstance(score, str)}

    @property
    def has_diverged(self) -> bool:
        return "diverged" in self.scores.values()

    @property
    def has_only_failed(self) -> bool:
        """Whether it crashed, and no run has a score. More seeds would not help it."""
        has_failed = self.tuning_failed or "failed" in self.scores.values()
        return has_failed and not self.numbers and not self.lacks_metric

    def only(self, seeds: Collection[int]) -> "Sample":
        scores = {seed: score for seed, score in self.scores.items() if seed in seeds}
        return replace(self, scores=scores, capped=self.capped.intersection(seeds))


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None  # a 95% interval, not adjusted for the number of rows

    def converted(self, convert: Callable[[float], float]) -> "Estimate":
        interval = (convert(self.interval[0]), convert(self.interval[1])) if self.interval else None
        return Estimate(convert(self.value), interval)


@dataclass(frozen=True)
class Verdict:
    word: Word = ""
    # For each seed that both sides have: the row's score less the baseline's, on the scale of the test.
    differences: Mapping[int, float] = field(default_factory=dict)
    difference: Estimate | None = None  # the row's test score less the baseline's, in the metric's own unit
    relative: Estimate | None = None  # the same as a share of the baseline's, if the test was on a log scale
    is_paired: bool = False  # whether the test compared seed with seed
    p_adjusted: float | None = None
    level: float | None = None  # that `p_adjusted` had to be below
    seeds: tuple[int, ...] = ()  # that the row needs, whatever the runs that have not ended will score
    progress: Progress = "done"
    first_stage: "Verdict | None" = (
        None  # the win or loss that sent the row to fresh seeds, from which this verdict comes
    )

    @property
    def is_confirmed(self) -> bool | None:
        """None if there was nothing that needed a confirmation."""
        return self.word == self.first_stage.word if self.first_stage else None

    @property
    def shown(self) -> Estimate | None:
        """The difference on the scale on which it was tested."""
        return self.relative or self.difference

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.difference.interval if self.difference else None


def tested_pairs(samples: Mapping[Key, Sample], baselines: Mapping[Key, Key | None]) -> dict[Key, Key]:
    """Each row that can be tested, with its baseline."""
    return {
        row: baseline
        for row, baseline in baselines.items()
        if baseline is not None and not why_untested(row, samples, baselines)
    }


def why_untested(row: Key, samples: Mapping[Key, Sample], baselines: Mapping[Key, Key | None]) -> Word:
    """Empty if nothing speaks against a test. A baseline is its own baseline in `baselines`."""
    if row not in baselines:
        return ""
    ours, baseline = samples[row], baselines[row]
    if baseline == row:
        return "baseline"
    if baseline is None:
        return "no baseline" if ours.runs or ours.scores else "too few seeds"
    theirs = samples[baseline]
    if set(ours.runs) & set(theirs.runs):
        return "same as baseline"
    both_finished = ours.evaluation is not None and theirs.evaluation is not None
    if both_finished and (ours.evaluation != theirs.evaluation or ours.lacks_metric or theirs.lacks_metric):
        return "not comparable"
    if ours.sees_future:
        return "sees the future"
    return "not comparable" if theirs.sees_future else ""


def why_meaningless(ours: Sample, theirs: Sample, scale: Scale) -> Word:
    """Empty unless a test of these scores would say nothing about the two models."""
    if ours.capped or theirs.capped:
        return "at the ceiling"
    if _is_at_chance(ours, scale) and _is_at_chance(theirs, scale):
        return "nothing learnt"
    return ""


def paired_differences(ours: Sample, theirs: Sample, scale: Scale) -> dict[int, float]:
    others = theirs.numbers
    return {
        seed: scale.for_test(score) - scale.for_test(others[seed])
        for seed, score in sorted(ours.numbers.items())
        if seed in others
    }


def withheld(verdict: Verdict, ours: Sample, theirs: Sample | None) -> Verdict:
    """The verdict, without whatever would mislead.

    A seed that diverged has no score, and leaving it out flatters its side. So a row that diverged gets no verdict,
    and a baseline that diverged can lose against a row, but can neither win nor draw.
    """
    word: Word
    if ours.sees_future:
        word = "sees the future"
    elif ours.has_diverged:
        word = "diverged"
    elif theirs and theirs.has_diverged and verdict.word in ("worse", "equivalent"):
        word = "baseline diverged"
    elif verdict.word == "too few seeds" and ours.has_only_failed:
        word = "failed"
    elif verdict.word == "too few seeds" and theirs and theirs.has_only_failed:
        word = "baseline failed"
    elif verdict.word == "at the ceiling":
        word = verdict.word
    else:
        return verdict
    return Verdict(word, is_paired=verdict.is_paired, seeds=verdict.seeds, progress=verdict.progress)


def _is_at_chance(sample: Sample, scale: Scale) -> bool:
    if sample.chance is None or not sample.numbers:
        return False
    return not scale.is_gain(fmean(sample.numbers.values()) - sample.chance)
