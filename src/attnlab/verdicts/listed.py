"""The test for a fixed list of seeds: Welch's t-test, with Holm's adjustment."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.stats import Summary, TTest, holm, welch
from attnlab.verdicts.verdict import (
    Estimate,
    Key,
    Sample,
    Verdict,
    Word,
    paired_differences,
    tested_pairs,
    why_meaningless,
    why_untested,
    withheld,
)

# Testing again after adding seeds is a second chance to be wrong, so it must pass a stricter level.
FIRST_LOOK, LATER_LOOK = 0.05, 0.01


def judge_listed(
    samples: Mapping[Key, Sample],
    baselines: Mapping[Key, Key | None],
    scale: Scale,
    added: Mapping[Key, Collection[int]],
    hidden: int = 0,
) -> dict[Key, Verdict]:
    """A verdict for every row of one table. `hidden` further tests count in Holm's adjustment as not passed.

    `added` has the seeds that a row got after its first results were known. A row that got none is judged as at the
    first look, whatever was added to other rows.
    """
    scale = replace(scale, is_relative=False)  # Welch's test is on the scores themselves
    pairs = tested_pairs(samples, baselines)
    first_samples = {row: sample.only(sample.scores.keys() - added.get(row, ())) for row, sample in samples.items()}
    tests = {LATER_LOOK: _adjusted_tests(samples, pairs, scale, hidden)}
    if any(added.values()):
        tests[FIRST_LOOK] = _adjusted_tests(first_samples, pairs, scale, hidden)
    else:
        tests[FIRST_LOOK] = tests[LATER_LOOK]

    verdicts = {}
    for row, ours in samples.items():
        if row in pairs:
            theirs = samples[pairs[row]]
            level = LATER_LOOK if added.get(row) or added.get(pairs[row]) else FIRST_LOOK
            verdicts[row] = withheld(_verdict(ours, theirs, scale, tests[level].get(row), level), ours, theirs)
        else:
            verdicts[row] = withheld(Verdict(why_untested(row, samples, baselines)), ours, None)
    return verdicts


def _adjusted_tests(
    samples: Mapping[Key, Sample], pairs: dict[Key, Key], scale: Scale, hidden: int
) -> dict[Key, TTest]:
    """The test of each row that has one, with its p value adjusted."""

    def identity(row: Key) -> Hashable:
        """Equal runs under other labels are one test, not two."""
        return tuple(samples[side].runs or side for side in (row, pairs[row]))

    tests: dict[Hashable, TTest] = {}
    for row, baseline in pairs.items():
        ours, theirs = samples[row], samples[baseline]
        if not _has_enough_seeds(ours, theirs) or ours.has_diverged:
            continue
        test = welch(_summary(ours), _summary(theirs))
        if test:
            tests[identity(row)] = replace(test, p=1.0) if why_meaningless(ours, theirs, scale) else test
    adjusted = dict(zip(tests, holm([test.p for test in tests.values()] + [1.0] * hidden), strict=False))
    return {row: replace(tests[identity(row)], p=adjusted[identity(row)]) for row in pairs if identity(row) in tests}


def _verdict(ours: Sample, theirs: Sample, scale: Scale, test: TTest | None, level: float) -> Verdict:
    if not (ours.numbers and theirs.numbers):
        return Verdict("too few seeds")
    differences = paired_differences(ours, theirs, scale)
    difference = Estimate(_summary(ours).mean - _summary(theirs).mean, (test.low, test.high) if test else None)
    meaningless = why_meaningless(ours, theirs, scale)
    if not _has_enough_seeds(ours, theirs) and meaningless != "at the ceiling":
        return Verdict("too few seeds", differences, difference)
    if meaningless or not test:
        return Verdict(meaningless or "unclear", differences, difference)
    word: Word = "unclear"
    if test.p < level:
        word = "better" if scale.is_gain(difference.value) else "worse"
    return Verdict(word, differences, difference, p_adjusted=test.p, level=level)


def _has_enough_seeds(ours: Sample, theirs: Sample) -> bool:
    return min(len(ours.numbers), len(theirs.numbers)) >= ENOUGH_SEEDS


def _summary(sample: Sample) -> Summary:
    return Summary(tuple(sample.numbers.values()))
