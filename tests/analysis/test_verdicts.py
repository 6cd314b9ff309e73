import json
import math
import shlex

import numpy as np
import pytest
from scipy import stats

from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.findings import findings, verdict
from attnlab.analysis.tables.notes import notes
from attnlab.verdicts.listed import judge_listed
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.stats import holm
from attnlab.verdicts.verdict import Sample
from fake_runs import write_json

PE = {"model.pe": ["sin", "rel", "none"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "rel": [30.2, 31.4, 30.9], "none": [12.0, 13.0, 11.5]}


def said(messages):
    return [each.say() for each in messages]


def verdicts(comparison):
    return [verdict(row) for row in comparison.rows]


def test_numbers_follow_welchs_formulas_and_holms_rule(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    (found,) = comparisons()
    assert verdicts(found) == ["baseline", "unclear", "worse"]
    raw = {}
    for row in found.rows[1:]:
        a, b = np.array(SCORES[row.labels["model.pe"]]), np.array(SCORES["sin"])
        va, vb = a.var(ddof=1) / 3, b.var(ddof=1) / 3
        freedom, error, gap = (va + vb) ** 2 / (va**2 / 2 + vb**2 / 2), math.sqrt(va + vb), a.mean() - b.mean()
        half = stats.t.ppf(0.975, freedom) * error
        raw[row] = 2 * stats.t.sf(abs(gap) / error, freedom)
        assert (row.difference, *row.judgement.interval) == pytest.approx((gap, gap - half, gap + half))
        assert row.summary("test_bleu").std == pytest.approx(a.std(ddof=1))
    _, rel, none = found.rows
    assert (none.judgement.p_adjusted, rel.judgement.p_adjusted) == pytest.approx((2 * raw[none], raw[rel]))


def test_a_tie_has_no_winner(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES | {"rel": SCORES["sin"]})
    assert findings(comparisons()[0])[0].say() == "Tied as the best on validation: pe=sin; pe=rel."


def test_holm_keeps_the_order_and_stops_at_one():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.7, 0.6]) == [1, 1]


def test_lower_perplexity_is_better(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES, fixed={"task": "lm"})
    (found,) = comparisons()
    assert verdicts(found)[2] == "better"
    assert [row.name for row in found.winners] == ["pe=none"]


def test_runs_that_crashed_are_not_too_few_seeds(outputs, comparisons):
    for name, crashing in (("a", "rel"), ("b", "sin")):
        scores = SCORES | {crashing: ["failed"] * 3}
        outputs.sweep(name, PE, scores, fixed={"model.d_ff": ord(name)})
    assert [verdicts(found)[1:] for found in comparisons()] == [["failed", "worse"], ["baseline failed"] * 2]


def test_two_seeds_give_no_verdict_and_one_gives_no_deviation(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES | {"rel": [5.0, "failed", None], "none": [12.0, 12.1, "interrupted"]})
    (found,) = comparisons()
    assert verdicts(found) == ["baseline", "too few seeds", "too few seeds"]
    assert found.rows[1].summary("test_bleu").std is None
    assert found.rows[1].counts == {"finished": 1, "failed": 1, "not started": 1}
    assert advice(found).commands[0].endswith("seed=0,1,2")


def test_constant_scores_are_not_tested(outputs, comparisons):
    outputs.sweep("pe", PE, {"sin": [10.1] * 3, "rel": [10.7] * 3, "none": [50.0, 50.1, 50.2]})
    (found,) = comparisons()
    assert verdicts(found) == ["baseline", "unclear", "better"]
    assert found.rows[1].judgement.p_adjusted is None
    assert found.rows[1].summary("test_bleu").std == 0
    assert "finding.untested" in [each.key for each in findings(found)]


@pytest.mark.parametrize("lost", ["diverged", {"score": None}])
def test_a_variant_that_diverged_cannot_win(outputs, comparisons, lost):
    scores = {"sin": [30, 31, 32, 31], "rel": [90, 91, 92, lost], "none": ["diverged"] * 4}
    outputs.sweep("pe", PE, scores, seeds=[0, 1, 2, 3])
    (found,) = comparisons()
    assert verdicts(found) == ["baseline", "diverged (1 of 4)", "diverged (4 of 4)"]
    assert [row.name for row in found.winners] == ["pe=sin"]


def test_the_winner_is_chosen_on_validation_and_reported_on_test(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES | {"none": [{"score": 12.0, "validation": 99.0}] * 3})
    assert findings(comparisons()[0])[0].say().startswith("pe=none is best on validation, and scores 12.00")


def test_added_seeds_are_judged_more_strictly(outputs, comparisons):
    scores = {"sin": [30, 31, 32, 30, 32], "rel": [32, 33, 34, 32, 34]}
    assert 0.01 < stats.ttest_ind(*scores.values(), equal_var=False).pvalue < 0.05
    axes = {"model.pe": ["sin", "rel"]}
    outputs.sweep("at-once", axes, scores, seeds=[0, 1, 2, 3, 4])
    outputs.sweep("extended", axes, scores)
    outputs.sweep("extended", axes, scores, seeds=[0, 1, 2, 3, 4])
    assert [verdicts(each)[1] for each in comparisons()] == ["better", "unclear"]


def test_a_seed_added_to_one_row_leaves_the_other_rows_as_they_were(outputs, comparisons):
    scores = {"sin": [30, 31, 32], "rel": [33.6, 34.6, 35.6], "none": [30, 32, 33]}
    outputs.sweep("pe", PE, scores)
    before = comparisons()[0].rows[1]
    assert before.verdict == "better" and before.judgement.p_adjusted > 0.01
    outputs.sweep("pe", {"model.pe": ["none"]}, {"none": [31.0, 31.1, 31.2]}, seeds=[3, 4, 5])
    path = outputs.root / "sweeps" / "pe" / "sweep.json"
    write_json(path, json.loads(path.read_text(encoding="utf-8")) | {"axes": PE})
    (found,) = comparisons()
    _, rel, none = found.rows
    assert (rel.verdict, rel.judgement.p_adjusted, rel.judgement.level, none.judgement.level) == (
        "better",
        before.judgement.p_adjusted,
        0.05,
        0.01,
    )
    assert (
        "Seeds were added to pe=none after the first results were known, so there the p value must be below 0.01."
        in said(notes(found))
    )


def test_unclear_comes_with_the_command_that_adds_seeds(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES, seeds=[7, 1, 42], overrides=["-m", "tag='a b'", "force=true", "seed=7,1,42"])
    (command,) = advice(comparisons()[0]).commands
    assert shlex.split(command)[-4:] == ["-m", "tag='a b'", "model.pe=sin,rel,none", "seed=auto"]


def test_no_more_seeds_are_advised_after_ten(outputs, comparisons):
    outputs.sweep("pe", PE, dict.fromkeys(SCORES, range(10)), seeds=list(range(10)))
    assert advice(comparisons()[0]) is None


def test_equal_cells_are_neither_tested_against_themselves_nor_counted_twice(outputs, comparisons):
    meanings = {"baseline": {}, "same": {}, "no_pe": {"model.pe": "none"}, "again": {"model.pe": "none"}}
    scores = {name: SCORES["none" if settings else "sin"] for name, settings in meanings.items()}
    outputs.sweep("parts", {"ablation": list(meanings)}, scores, meanings=meanings)
    (found,) = comparisons()
    assert verdicts(found) == ["baseline", "same as baseline", "worse", "worse"]
    alone = stats.ttest_ind(SCORES["none"], SCORES["sin"], equal_var=False).pvalue
    assert found.rows[2].judgement.p_adjusted == pytest.approx(alone)
    assert sum(note.key == "note.shared" for note in notes(found)) == 2


def grid(outputs, **fields):
    means = {("sin", 0.001): 20, ("sin", 0.01): 30, ("rel", 0.001): 40, ("rel", 0.01): 25}
    scores = {cell: [mean - 0.1, mean, mean + 0.1] for cell, mean in means.items()}
    scores["sin", 0.001] = [{"score": score, "validation": 35} for score in scores["sin", 0.001]]
    outputs.sweep("grid", {"model.pe": ["sin", "rel"], "optimizer.lr": [0.001, 0.01]}, scores, **fields)


def test_two_axes_compare_within_each_value_of_the_other(outputs, comparisons):
    grid(outputs)
    assert [row.difference for row in comparisons()[0].rows] == pytest.approx([None, None, 20, -5])
    for baseline in ("optimizer.lr=1e-2", "0.01"):
        assert [row.difference for row in comparisons(baseline=baseline)[0].rows] == pytest.approx(
            [-10, None, 15, None]
        )
    grid(outputs, baseline={"model.pe": "rel"})
    assert [row.difference for row in comparisons()[0].rows] == pytest.approx([-20, 5, None, None])


def test_best_over_picks_on_validation(outputs, comparisons):
    grid(outputs)
    (found,) = comparisons(best_over="optimizer.lr")
    assert [row.name for row in found.rows] == ["pe=sin, lr=0.001", "pe=rel, lr=0.001"]
    assert found.rows[1].difference == pytest.approx(20)


def simulated(scores):
    """The verdicts on variants with these scores, (variants, seeds), against the first. Three seeds came first."""
    samples = {row: Sample(dict(enumerate(seeds))) for row, seeds in enumerate(scores.tolist())}
    added = dict.fromkeys(samples, range(3, scores.shape[1]))
    return [each.word for each in judge_listed(samples, dict.fromkeys(samples, 0), Scale(), added).values()][1:]


def rates(tables, deviations=(1, 1, 1), gap=0):
    """The share of tables with a verdict: at three seeds, and after going to ten wherever one was unclear."""
    first = ever = 0
    for noise in np.random.default_rng(0).normal(size=(tables, 3, 10)):
        scores = noise * np.array(deviations)[:, None] + np.array([0, 0, gap])[:, None]
        decided = set(simulated(scores[:, :3])) != {"unclear"}
        first += decided
        ever += decided or set(simulated(scores)) != {"unclear"}
    return first / tables, ever / tables


@pytest.mark.slow
def test_identical_variants_seldom_get_a_verdict_even_when_the_advice_is_followed():
    first, ever = rates(1000)
    print(f"false verdicts: {first:.1%} of tables at three seeds, {ever:.1%} after going to ten")
    assert 0.01 < first <= ever < 0.06


@pytest.mark.slow
def test_a_clear_difference_is_found():
    first, ever = rates(200, gap=3)
    print(f"a gap of three deviations is found in {first:.0%} of tables at three seeds, {ever:.0%} after going to ten")
    assert first > 0.35
    assert ever > 0.97


@pytest.mark.parametrize("declared", [{}, {"variant": "plain", "model.layers": 1}])
def test_a_studys_variants_are_compared_within_each_value_of_its_grid(outputs, comparisons, declared):
    axes, meanings = (
        {"model.layers": [1, 3], "variant": ["plain", "no_pe"]},
        {"plain": {}, "no_pe": {"model.pe": "none"}},
    )
    scores = {(depth, name): [30, 31, 32] if name == "plain" else [20, 21, 22] for depth in (1, 3) for name in meanings}
    outputs.sweep("both", axes, scores, meanings=meanings, baseline=declared)
    assert [row.verdict for row in comparisons()[0].rows] == ["baseline", "worse"] * 2
