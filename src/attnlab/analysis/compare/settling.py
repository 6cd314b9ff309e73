"""Verdicts for `seed=auto`: a table's rows go through the rounds, and keep only the seeds that those asked for."""

import math
from statistics import fmean
from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.rounds import LEVELS, Outcome, Score, differences, is_relative, on_test_scale, replay
from attnlab.analysis.compare.stats import Paired, TTest
from attnlab.runs.records import ENOUGH_SEEDS


def settle(comparison: ComparedRows, max_seeds: int) -> None:
    """Each row has its baseline already, and a verdict if it cannot be tested."""
    metric, margin = comparison.metric, comparison.margin
    tested = [(row, row.baseline) for row in comparison.rows if row.baseline and not row.verdict]
    scores = {row: _scores(row, metric) for row in comparison.rows}
    # Equal cells under other labels are one test, not two.
    distinct = {(_identity(row), _identity(baseline)): (scores[row], scores[baseline]) for row, baseline in tested}
    scaled = math.log1p(margin) if margin and is_relative(metric) else margin
    # Rows that --where or --best-over leave out still count in Holm's adjustment, or hiding them would give verdicts.
    sweep = comparison.sweep
    hidden = len(comparison.discarded) + (max(0, len(sweep.record["rows"]) - len(sweep.rows)) if sweep else 0)
    comparison.is_as_launched &= not hidden
    outcomes = dict(zip(distinct, replay(list(distinct.values()), scaled, max_seeds, hidden), strict=True))

    for row in comparison.rows:
        row.seeds_needed = ENOUGH_SEEDS
    for row, baseline in tested:
        row.outcome = outcome = outcomes[_identity(row), _identity(baseline)]
        row.seeds_needed, baseline.seeds_needed = outcome.seeds, max(outcome.seeds, baseline.seeds_needed)
        _describe(comparison, row, outcome, scores[row], scores[baseline])
    for row in comparison.rows:
        row.runs = [run for run in row.runs if run.seed < row.seeds_needed]


def _describe(
    comparison: ComparedRows, row: Row, outcome: Outcome, ours: dict[int, Score], theirs: dict[int, Score]
) -> None:
    found = differences(ours, theirs, outcome.seeds)
    row.pairs, row.level, row.p_adjusted = len(found), LEVELS[outcome.seeds], outcome.p_adjusted
    row.verdict = "unclear" if len(found) >= ENOUGH_SEEDS else "too few seeds"
    if not found or any(ours.get(seed) == "diverged" for seed in range(outcome.seeds)):
        return
    test, confidence = Paired(found), 1 - 2 * row.level  # this interval is inside the margin when both tests pass
    numbers = [test.mean, *(test.interval(confidence) if len(found) >= ENOUGH_SEEDS and test.varies else ())]
    if is_relative(comparison.metric):
        row.relative = tuple(math.expm1(min(number, 700)) for number in numbers)
        paired = {seed: 0.0 for seed, score in ours.items() if not isinstance(score, str)}
        base = math.exp(fmean(differences(theirs, paired, outcome.seeds)))  # the baseline's geometric mean
        numbers = [base * share for share in row.relative]
    row.difference = numbers[0]
    row.test = TTest(numbers[1], numbers[2], test.p, confidence) if numbers[1:] else None
    if outcome.state == "equivalent":
        row.verdict = "equivalent"
    elif outcome.state == "differs":
        row.verdict = comparison.better_or_worse(test.mean)


def _scores(row: Row, metric: str) -> dict[int, Score]:
    scores: dict[int, Score] = {0: "failed"} if row.search and row.search.state == "failed" else {}
    for run in row.runs:
        if run.status == "finished" and (score := run.figures.get(f"test_{metric}")) is not None:
            scores[run.seed] = on_test_scale(score, metric)
        elif run.status in ("finished", "diverged", "failed"):
            scores[run.seed] = "diverged" if run.status == "diverged" else "failed"
    return scores


def _identity(row: Row) -> Any:
    return row.runs[0].id if row.runs else row
