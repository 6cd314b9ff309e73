"""The test of `seed=auto`: paired t-tests in rounds, until each row is settled.

The rounds are always replayed from the first one, so the order in which runs finish, and any stop in between, cannot
change a verdict.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.stats import Paired, holm
from attnlab.verdicts.verdict import (
    Estimate,
    Key,
    Progress,
    Sample,
    Verdict,
    Word,
    paired_differences,
    tested_pairs,
    why_meaningless,
    why_untested,
    withheld,
)

# The number of seeds at the end of each round, and the level of its tests. Every look is a chance to be wrong, so the
# first four levels add up to 0.05. The later rounds need a higher sweep.max_seeds, and add 0.005.
LEVELS = {3: 0.01, 5: 0.015, 7: 0.01, 10: 0.015, 20: 0.003, 40: 0.0015, 80: 0.0005}
LARGEST_EXPONENT = 700  # exp() overflows soon after it


@dataclass(frozen=True)
class _Standing:
    """Where one test stands after a round."""

    progress: Progress
    end: int  # of its last round, as a number of seeds
    word: Word = ""
    p_adjusted: float | None = None


def round_ends(max_seeds: int) -> list[int]:
    return [end for end in LEVELS if end <= max_seeds]


def judge_in_rounds(
    samples: Mapping[Key, Sample],
    baselines: Mapping[Key, Key | None],
    scale: Scale,
    seeds: Sequence[int],
    hidden: int = 0,
    levels: Mapping[int, float] = LEVELS,
) -> dict[Key, Verdict]:
    """A verdict for every row of one table, with the seeds that it needs.

    `seeds` are all that may be used, in their order. `hidden` further tests count in Holm's adjustment as not passed.
    """
    pairs = tested_pairs(samples, baselines)

    def identity(row: Key) -> Hashable:
        """Equal runs under other labels are one test, not two."""
        return tuple(samples[side].runs[:1] or side for side in (row, pairs[row]))

    tests = {identity(row): (samples[row], samples[baseline]) for row, baseline in pairs.items()}
    standings = dict(zip(tests, _replay(list(tests.values()), scale, seeds, hidden, levels), strict=True))

    first_round = tuple(seeds[:ENOUGH_SEEDS])
    verdicts = {row: Verdict(why_untested(row, samples, baselines), seeds=first_round) for row in samples}
    for row, baseline in pairs.items():
        standing = standings[identity(row)]
        verdicts[row] = _verdict(standing, samples[row], samples[baseline], scale, seeds, levels[standing.end])
        longest = max(verdicts[row].seeds, verdicts[baseline].seeds, key=len)
        verdicts[baseline] = replace(verdicts[baseline], seeds=longest)
    return {
        row: withheld(verdict, samples[row], samples[pairs[row]] if row in pairs else None)
        for row, verdict in verdicts.items()
    }


def _replay(
    pairs: list[tuple[Sample, Sample]], scale: Scale, seeds: Sequence[int], hidden: int, levels: Mapping[int, float]
) -> list[_Standing]:
    standings = [_Standing("open", 0)] * len(pairs) + [_Standing("done", 0)] * hidden
    for end in round_ends(len(seeds)):
        tests: dict[int, Paired] = {}
        for index, pair in enumerate(pairs):
            if standings[index].progress != "open":
                continue
            ours, theirs = (side.only(seeds[:end]) for side in pair)
            standings[index] = _before_testing(ours, theirs, scale, end)
            differences = paired_differences(ours, theirs, scale)
            if standings[index].progress == "open" and len(differences) >= ENOUGH_SEEDS:
                tests[index] = Paired(list(differences.values()))

        # Holm's adjustment needs every row's p value. For a row that still waits, both extremes are tried: where they
        # agree, the other rows need not wait for it.
        at_most = holm(_p_values(standings, tests, unknown=1.0))
        at_least = holm(_p_values(standings, tests, unknown=0.0))
        margin, level = scale.margin_for_test, levels[end]
        for index, test in tests.items():
            if margin is not None and test.p_inside(margin) < level:
                standings[index] = _Standing("done", end, "equivalent", at_most[index])
            elif at_most[index] < level:
                word: Word = "better" if scale.is_gain(test.mean) else "worse"
                standings[index] = _Standing("done", end, word, at_most[index])
            else:
                progress: Progress = "waiting" if at_least[index] < level else "open"
                standings[index] = _Standing(progress, end, p_adjusted=at_most[index])
    return standings[: len(pairs)]


def _before_testing(ours: Sample, theirs: Sample, scale: Scale, end: int) -> _Standing:
    """`open` if the round's runs have all ended and can be tested."""
    if ours.has_diverged or list(theirs.scores.values()).count("diverged") == end:
        return _Standing("done", end)
    if any(side.tuning_failed or "failed" in side.scores.values() for side in (ours, theirs)):
        return _Standing("failed", end)
    if min(len(ours.scores), len(theirs.scores)) < end:
        return _Standing("waiting", end)
    word = why_meaningless(ours, theirs, scale)
    return _Standing("done" if word else "open", end, word)


def _p_values(standings: list[_Standing], tests: dict[int, Paired], unknown: float) -> list[float]:
    """One for every row, also for those that are not tested in this round."""
    p_values = []
    for index, standing in enumerate(standings):
        if index in tests:
            p_values.append(tests[index].p)
        elif standing.word in ("better", "worse"):  # it frees its share of the level
            p_values.append(0.0)
        elif standing.progress in ("waiting", "failed"):  # the next command tries a failed run again
            p_values.append(unknown)
        else:
            p_values.append(1.0)
    return p_values


def _verdict(
    standing: _Standing, ours: Sample, theirs: Sample, scale: Scale, seeds: Sequence[int], level: float
) -> Verdict:
    used = tuple(seeds[: standing.end])
    differences = paired_differences(ours.only(used), theirs, scale)
    word = standing.word or ("unclear" if len(differences) >= ENOUGH_SEEDS else "too few seeds")
    difference = relative = None
    if differences:
        difference = _estimate(list(differences.values()), level)
    if difference and scale.is_relative:
        relative = difference.converted(lambda logarithm: math.expm1(min(logarithm, LARGEST_EXPONENT)))
        usual = math.exp(fmean(math.log(theirs.numbers[seed]) for seed in differences))  # the geometric mean
        difference = relative.converted(lambda share: usual * share)
    return Verdict(
        word,
        differences,
        difference,
        relative,
        is_paired=True,
        p_adjusted=standing.p_adjusted,
        level=level,
        seeds=used,
        progress=standing.progress,
    )


def _estimate(differences: list[float], level: float) -> Estimate:
    """The interval lies inside the margin exactly when both one-sided tests pass at `level`.

    Alone it would cover 97% or more. But a row stops at the round that settles it, which brings that down to 95%.
    """
    test = Paired(differences)
    if len(differences) < ENOUGH_SEEDS or not test.varies:
        return Estimate(test.mean)
    return Estimate(test.mean, test.interval(1 - 2 * level))
