"""From rows to verdicts: which row is whose baseline, and whether a difference is larger than seed noise."""

from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.compare.settling import settle
from attnlab.analysis.compare.stats import TTest, holm, welch
from attnlab.runs.records import ENOUGH_SEEDS

# Testing again after adding seeds is a second chance to be wrong, so it must pass a stricter level.
FIRST_LOOK, LATER_LOOK = 0.05, 0.01


def keep_best(comparison: ComparedRows, key: str) -> None:
    """Leave each variant only its best value of `key`, chosen on validation."""
    others = [column for column in comparison.columns if column != key]
    kept: set[Row] = set()
    for candidates in grouped(comparison.rows, lambda row: tuple(row.labels[column] for column in others)):
        scored = grouped((row for row in candidates if row.finished), comparison.evaluation)
        kept.update(min(rivals, key=comparison.standing) for rivals in scored or [candidates])
    comparison.chosen = key
    comparison.discarded = [row for row in comparison.rows if row not in kept]
    comparison.rows = [row for row in comparison.rows if row in kept]


def comparable_columns(comparison: ComparedRows) -> list[str]:
    """The columns that vary. Those whose values were scored alike come first: corpora, say, cannot be compared.

    A study's variants come before the keys of its grid, which give the conditions under which they are compared.
    """

    def never_alike(key: str) -> bool:
        scored_alike = grouped((row for row in comparison.rows if row.finished), comparison.evaluation)
        return len(scored_alike) > 1 and all(len({row.labels[key] for row in rows}) == 1 for rows in scored_alike)

    varying = [key for key in comparison.columns if len({row.labels[key] for row in comparison.rows}) > 1]
    return sorted(
        (key for key in varying if key != comparison.chosen), key=lambda key: (never_alike(key), key != "variant")
    )


def judge(comparison: ComparedRows, baseline_value: Any) -> None:
    """Give each row its verdict against the row of its stratum whose compared column has `baseline_value`."""
    for stratum in comparison.strata if comparison.compared else []:
        baseline = next((row for row in stratum if row.labels[str(comparison.compared)] == baseline_value), None)
        for row in stratum:
            row.baseline = None if row is baseline else baseline
            row.verdict = "baseline" if row is baseline else _why_untested(comparison, row, baseline)
    if comparison.max_seeds:
        settle(comparison, comparison.max_seeds)
    else:
        _judge_listed_seeds(comparison)
    for row in comparison.rows:
        if not row.can_win:
            row.verdict = "sees the future" if row.sees_future else "diverged"


def _why_untested(comparison: ComparedRows, row: Row, baseline: Row | None) -> str:
    if baseline is None:
        return "no baseline" if row.runs else "too few seeds"
    if row.ids & baseline.ids:
        return "same as baseline"
    if row.finished and baseline.finished:
        scored = all(each.summary(f"test_{comparison.metric}") for each in (row, baseline))
        if not scored or comparison.evaluation(row) != comparison.evaluation(baseline):
            return "not comparable"
    return "sees the future" if row.sees_future else ""


def _judge_listed_seeds(comparison: ComparedRows) -> None:
    """Welch's test. A row that got no more seeds is judged as at the first look, whatever was added to other rows."""
    score = f"test_{comparison.metric}"
    pairs = [(row, row.baseline) for row in comparison.rows if row.baseline and not row.verdict]
    first = {row: _at_first_look(comparison, row) for pair in pairs for row in pair}
    now = _adjusted_tests(pairs, score)
    is_unchanged = all(before is row for row, before in first.items())
    at_first = now if is_unchanged else _adjusted_tests([(first[row], first[base]) for row, base in pairs], score)
    for (row, baseline), latest, earliest in zip(pairs, now, at_first, strict=True):
        row.verdict = "unclear" if min(row.n, baseline.n) >= ENOUGH_SEEDS else "too few seeds"
        ours, theirs = row.summary(score), baseline.summary(score)
        if not (ours and theirs) or row.counts["diverged"]:
            continue
        is_first_look = first[row] is row and first[baseline] is baseline
        row.difference = ours.mean - theirs.mean
        if tested := earliest if is_first_look else latest:
            (row.test, row.p_adjusted), row.level = tested, FIRST_LOOK if is_first_look else LATER_LOOK
            if row.p_adjusted < row.level:
                row.verdict = comparison.better_or_worse(row.difference)


def _at_first_look(comparison: ComparedRows, row: Row) -> Row:
    """The row itself, unless seeds were added to it."""
    if comparison.sweep:
        runs = [run for run in row.runs if run.seed in comparison.sweep.first_seeds]
    else:
        runs = sorted(row.runs, key=lambda run: run.started)[:ENOUGH_SEEDS]
    return row if len(runs) == len(row.runs) else Row(row.labels, runs)


def _adjusted_tests(pairs: list[tuple[Row, Row]], score: str) -> list[tuple[TTest, float] | None]:
    """For each row and its baseline, the test and its adjusted p value. Equal cells under other labels are one test."""
    tests = {}
    for row, baseline in pairs:
        ours, theirs = row.summary(score), baseline.summary(score)
        is_testable = min(row.n, baseline.n) >= ENOUGH_SEEDS and not row.counts["diverged"]
        if is_testable and ours and theirs and (test := welch(ours, theirs)):
            tests[row.ids, baseline.ids] = test
    adjusted = zip(tests.values(), holm([test.p for test in tests.values()]), strict=True)
    found = dict(zip(tests, adjusted, strict=True))
    return [found.get((row.ids, baseline.ids)) for row, baseline in pairs]
