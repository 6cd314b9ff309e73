"""The statistics of seed=auto and the search of sweep.tune, against SciPy and in simulation."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.judging import judged
from attnlab.analysis.records.collect import collect
from attnlab.analysis.tables.findings import findings
from attnlab.verdicts.rounds import LEVELS, judge_in_rounds
from attnlab.verdicts.scales import Scale, scale_of
from attnlab.verdicts.stats import Paired
from attnlab.verdicts.tuning import search
from attnlab.verdicts.verdict import Sample
from simulate_rounds import at_the_margin, coverage, false_tables

LADDER = [2.0**power for power in range(-7, 8)]


def against_zero(*rows, margin=1.0, hidden=0):
    """The verdicts on rows with these scores, as a list or by seed, against a baseline that always scores zero."""
    samples = {at: Sample(row if isinstance(row, dict) else dict(enumerate(row))) for at, row in enumerate(rows)}
    samples["zero"] = Sample(dict.fromkeys(range(10), 0.0))
    verdicts = judge_in_rounds(samples, dict.fromkeys(samples, "zero"), Scale(margin=margin), range(10), hidden)
    return list(verdicts.values())[:-1]


def states(verdicts):
    return [(each.word if each.progress == "done" else each.progress, len(each.seeds)) for each in verdicts]


@pytest.fixture
def table(outputs):
    """Judges lists of test scores, one per seed, against the first list."""
    run = next(iter(collect([outputs.run()]).runs.values()))

    def table(*scores, metric="bleu", margin=1.0):
        rows = [Row({"v": number}, [], name=f"v{number}") for number in range(len(scores))]
        for row, each in zip(rows, scores, strict=True):
            for seed, score in enumerate(each):
                figures = run.figures | {f"test_{metric}": score, f"validation_{metric}": score}
                row.runs.append(replace(run, id=f"{row.name}-{seed}", seed=seed, figures=figures))
        options = {"compared": "v", "baseline_value": 0, "max_seeds": 10, "margin": margin}
        return judged(ComparedRows("table", "sweep", ["v"], rows, metric, **options))

    return table


def test_the_paired_test_and_its_two_one_sided_tests_equal_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 7))
    test, expected = Paired(list(ours - theirs)), stats.ttest_rel(ours, theirs)
    assert (test.p, *test.interval(0.98)) == pytest.approx((expected.pvalue, *expected.confidence_interval(0.98)))
    sides = [stats.ttest_1samp(ours - theirs, end, alternative=way) for end, way in ((-2, "greater"), (2, "less"))]
    assert test.p_inside(2) == pytest.approx(max(side.pvalue for side in sides))


def test_equal_differences_are_judged_by_the_sign_test():
    assert Paired([0.3 - 0.2, 0.2 - 0.1] * 4).p == pytest.approx(stats.binomtest(8, 8).pvalue)
    assert states(against_zero([0.0] * 10, [5.0] * 10)) == [("equivalent", 7), ("better", 10)]


def test_the_levels_up_to_ten_seeds_add_up_to_five_per_cent():
    assert sum(level for seeds, level in LEVELS.items() if seeds <= 10) == pytest.approx(0.05)


def test_a_small_but_sure_difference_is_equivalent_and_without_a_margin_it_differs():
    assert [against_zero([0.20, 0.21, 0.19], margin=margin)[0].word for margin in (1, None)] == ["equivalent", "better"]
    names = ("bleu", "loss_at_512", "bits_per_character")
    assert [scale_of(name, "lower").margin for name in names] == [1, 0.02, None]


def test_a_row_waits_for_another_only_where_that_could_change_its_verdict():
    clear, borderline, noisy = [5, 5.01, 4.99], [5, 5.7, 4.3], [5, -4, 1]
    assert 0.005 < stats.ttest_1samp(borderline, 0).pvalue < 0.01
    beside_a_late_row = [against_zero(row, [])[0] for row in (clear, borderline, noisy)]
    assert states(beside_a_late_row) == [("better", 3), ("waiting", 3), ("waiting", 5)]
    assert against_zero(borderline, clear)[0].word == "better"
    assert states(against_zero(borderline, noisy))[0] == ("waiting", 5)


def test_neither_a_failed_nor_a_hidden_row_decides_another_rows_verdict():
    borderline = [5, 5.7, 4.3]
    assert against_zero(borderline)[0].word == "better"
    assert states(against_zero(borderline, hidden=1)) == [("waiting", 5)]
    assert states(against_zero(borderline, [5, 5, "failed"])) == [("waiting", 3), ("failed", 3)]


def test_any_seeds_can_be_judged_and_each_ones_difference_is_kept():
    seeds = [50, 7, 31, 90, 2]
    samples = {
        "base": Sample({0: 0.0, 50: 10.0, 7: 20.0, 31: 30.0}),
        "clear": Sample({0: -99.0, 50: 15.0, 7: 25.25, 31: 34.75}),
        "noisy": Sample({50: 15.0, 7: 16.0, 31: 31.0}),
    }
    base, clear, noisy = judge_in_rounds(samples, dict.fromkeys(samples, "base"), Scale(), seeds).values()
    assert (clear.word, clear.seeds, clear.differences) == ("better", (50, 7, 31), {50: 5, 7: 5.25, 31: 4.75})
    assert base.seeds == noisy.seeds == tuple(seeds)


def test_no_missing_run_can_undo_a_verdict_or_a_request_for_seeds():
    random = np.random.default_rng(0)
    for _ in range(200):
        whole = [random.normal(random.choice([0, 1, 4]), 0.6, 10).tolist() for _ in range(4)]
        part = [{seed: x for seed, x in enumerate(scores) if random.random() > 0.1} for scores in whole]
        for early, final in zip(states(against_zero(*part)), states(against_zero(*whole)), strict=True):
            assert early == final or (early[0] == "waiting" and early[1] <= final[1])


def test_perplexity_is_tested_by_its_ratios(table):
    base, ours = [7.0, 9.0, 8.0, 7.5], [14.1, 17.9, 16.0, 99.0]
    row = table(base, ours, metric="perplexity", margin=0.02).rows[1]
    expected = stats.ttest_rel(np.log(ours[:3]), np.log(base[:3]))
    assert (row.verdict, row.n, row.judgement.p_adjusted) == ("worse", 3, pytest.approx(expected.pvalue))
    assert row.judgement.relative.interval == pytest.approx(np.expm1(expected.confidence_interval(0.98)))
    assert row.difference == pytest.approx(stats.gmean(ours[:3]) - stats.gmean(base[:3]))


def test_a_row_that_stopped_on_lucky_seeds_is_not_the_winner(table):
    base = [40.0, 41.0, 42.0, *[30.0] * 7]
    comparison = table(base, [37.0, 38.01, 38.99], [score + (-4, 4.2)[seed % 2] for seed, score in enumerate(base)])
    assert [row.verdict for row in comparison.rows] == ["baseline", "worse", "unclear"]
    assert [row.name for row in comparison.winners] == ["v2"]
    low, high = stats.ttest_1samp([-4, 4.2] * 5, 0).confidence_interval(0.97)
    assert (
        f"rules out a gain of more than {high:.2f} and a loss of more than {-low:.2f}" in findings(comparison)[-1].say()
    )


def searched(loss, ladder=LADDER, start=1.0):
    losses = {}
    while (found := search(ladder, start, losses)).state == "waiting":
        losses |= {value: loss(value) for value in found.tried}
    return found.state, found.value, list(found.tried)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (lambda value: abs(math.log2(value)), ("found", 1, [0.5, 1, 2])),
        (lambda value: abs(math.log2(value) - 2), ("found", 4, [1, 2, 4, 8])),
        (lambda value: "diverged" if value > 0.3 else -value, ("found", 0.25, [0.125, 0.25, 0.5, 1, 2])),
        (lambda value: -value, ("edge", 64, [1, 2, 4, 8, 16, 32, 64])),
        (lambda value: 3.0, ("edge", 1, [0.125, 0.25, 0.5, 1, 2, 4, 8])),
        (lambda value: "diverged", ("diverged", 1, LADDER[2:9])),
        (lambda value: "failed" if value == 2 else 1.0, ("failed", None, [1, 2])),
    ],
)
def test_tuning_walks_until_the_best_value_has_a_worse_one_on_both_sides(loss, expected):
    assert searched(loss) == expected


def test_tuning_stays_among_the_valid_values():
    assert searched(lambda value: -value, [0.2, 0.4, 0.8], 0.8) == ("edge", 0.8, [0.4, 0.8])


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "correlation"), [(2, 0.0), (11, 0.85)])
def test_identical_variants_seldom_get_a_false_verdict(rows, correlation):
    """`python tests/simulate_rounds.py` has more sizes, and enough tables to tell 4% from 5%."""
    assert 0.015 < false_tables(rows, correlation, tables=500) < 0.065


@pytest.mark.slow
def test_a_difference_as_large_as_the_margin_is_seldom_called_equivalent():
    assert 0.005 < at_the_margin(2, deviation=1.0, tables=1000)[0] <= 0.05


@pytest.mark.slow
def test_an_interval_covers_what_its_label_says():
    assert 0.93 < coverage(1.0, tables=1500) < 0.97
