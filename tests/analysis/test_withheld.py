"""Where a test of the scores would mislead, both tests say why and give no verdict."""

import pytest
from scipy import stats

from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.findings import findings
from attnlab.analysis.tables.notes import notes
from attnlab.verdicts.listed import judge_listed
from attnlab.verdicts.rounds import judge_in_rounds
from attnlab.verdicts.scales import Scale, chance
from attnlab.verdicts.verdict import Sample

PE = {"model.pe": ["sin", "rel"]}
STEADY = [30.0, 30.1, 29.9, 30.2, 29.8, 30.0, 30.1]
WOBBLE = [0.01, -0.02, 0.0, 0.02, -0.01, 0.01, 0.0]


def shifted(gap):
    return [score + gap + wobble for score, wobble in zip(STEADY, WOBBLE, strict=True)]


def sample(scores, **fields):
    return Sample(dict(enumerate(scores)), **fields)


def in_rounds(baseline, *rows):
    samples = dict(enumerate([baseline, *rows]))
    return judge_in_rounds(samples, dict.fromkeys(samples, 0), Scale(margin=1.0), range(10))


def listed(baseline, *rows):
    samples = dict(enumerate([baseline, *rows]))
    return judge_listed(samples, dict.fromkeys(samples, 0), Scale(), {})


both_tests = pytest.mark.parametrize("judge", [in_rounds, listed])


@both_tests
def test_leaving_out_diverged_seeds_makes_no_row_worse_and_none_better(judge):
    unstable = sample(["diverged", *STEADY[1:]])
    verdicts = judge(unstable, sample(shifted(-5)), sample(shifted(5)))
    assert [each.word for each in verdicts.values()] == ["diverged", "baseline diverged", "better"]
    assert verdicts[1].difference is None
    assert judge(sample(shifted(-5)), unstable)[1].word == "diverged"


def test_a_seed_that_diverged_after_the_rows_last_round_counts_too():
    late = [*STEADY[:4], "diverged"]
    assert in_rounds(sample(late), sample(shifted(-5)))[1].word == "baseline diverged"
    assert in_rounds(sample(late), sample(shifted(0)))[1].word == "baseline diverged"
    assert in_rounds(sample(STEADY), sample(shifted(0)))[1].word == "equivalent"
    assert in_rounds(sample(shifted(-5)), sample(late))[1].word == "diverged"


@both_tests
@pytest.mark.parametrize(("luck", "word"), [(36, "nothing learnt"), (33, "better"), (None, "better")])
def test_nothing_is_learnt_only_if_neither_side_beats_chance(judge, luck, word):
    assert judge(sample(STEADY, chance=luck), sample(shifted(5), chance=luck))[1].word == word


def test_no_more_seeds_are_spent_where_a_test_would_mean_nothing():
    noisy = [31.0, 26.0, 33.0]
    assert len(in_rounds(sample(STEADY), sample(noisy))[1].seeds) == 5
    for fields in ({"chance": 35}, {"capped": frozenset([1])}):
        verdicts = in_rounds(sample(STEADY, **fields), sample(noisy, **fields))
        assert [(each.seeds, each.progress) for each in verdicts.values()] == [((0, 1, 2), "done")] * 2


@both_tests
def test_no_row_is_worse_than_a_baseline_that_sees_the_future(judge):
    verdicts = judge(sample(STEADY, sees_future=True), sample(shifted(-5)))
    assert [each.word for each in verdicts.values()] == ["sees the future", "not comparable"]


def test_chance_is_the_trivial_score_plus_the_noise():
    wilson = stats.binomtest(50, 200).proportion_ci(method="wilson").high
    assert chance("accuracy", "higher", 0.25, 200) == pytest.approx(wilson, abs=1e-5)
    assert chance("bleu", "higher", 0.5, 200) == 1.5
    assert chance("perplexity", "lower", 51.0, None) == pytest.approx(50)


def test_the_recorded_trivial_score_decides(outputs, comparisons):
    def scored(scores):
        return [{"score": score, "edits": {"data.trivial": {"test": {"bleu": 6.0}}}} for score in scores]

    outputs.sweep("pe", PE, {"sin": scored([4.0, 4.1, 4.2]), "rel": scored([6.0, 6.1, 6.2])})
    (found,) = comparisons()
    assert [row.verdict for row in found.rows] == ["baseline", "nothing learnt"]
    assert [each.key for each in findings(found)] == ["finding.nothing learnt"]
    assert advice(found) is None


def test_format_1_runs_that_score_next_to_zero_have_learnt_nothing(outputs, comparisons):
    outputs.sweep("pe", PE, {"sin": [0.1, 0.11, 0.12], "rel": [0.5, 0.51, 0.52]})
    assert comparisons()[0].rows[1].verdict == "nothing learnt"


@pytest.mark.parametrize(("supports", "word"), [([900, 100], "nothing learnt"), ([500, 500], "better")])
def test_a_format_1_classifier_must_beat_the_commonest_class(outputs, comparisons, supports, word):
    edits = {"details.test.per_class": [{"support": support} for support in supports]}
    scores = {"sin": [0.80, 0.801, 0.802], "rel": [0.90, 0.901, 0.902]}
    outputs.sweep("pe", PE, scores, fixed={"task": "classification"}, run={"edits": edits})
    assert comparisons()[0].rows[1].verdict == word


@pytest.mark.parametrize(
    "edits",
    [
        {"data.ceiling_binds": ["bleu"], "data.ceiling_advice": "Raise the limit."},
        {"data.ceiling": {"bleu": 41.0}, "details": {"test": {"cut_outputs": 10**6}}},  # format 1
    ],
)
def test_there_is_no_verdict_while_the_ceiling_binds(outputs, comparisons, edits):
    outputs.sweep("pe", PE, {"sin": [30, 31, 32], "rel": [{"score": 40 + x, "edits": edits} for x in (0, 0.1, 0.2)]})
    (found,) = comparisons()
    assert (found.rows[1].verdict, found.rows[1].difference) == ("at the ceiling", None)
    assert [each.key for each in findings(found)] == ["finding.at the ceiling"]
    (note,) = (each.say() for each in notes(found) if each.key == "note.ceiling")
    assert "pe=rel" in note and note.endswith(edits.get("data.ceiling_advice", "ceiling."))


@pytest.mark.parametrize(("task", "word"), [("masked_lm", "not comparable"), ("translation", "better")])
def test_only_masks_depend_on_the_window(outputs, comparisons, task, word):
    scores = {32: [30, 31, 32], 64: [50, 51, 52]}
    outputs.sweep("windows", {"data.max_length": [32, 64]}, scores, run={"edits": {"config.task": task}})
    assert comparisons()[0].rows[1].verdict == word
