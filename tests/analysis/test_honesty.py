"""What a table says about size, learning rate, test-set noise, plugins and the self-check."""

import numpy as np
import pytest
from sacrebleu import corpus_bleu, corpus_chrf
from sklearn.metrics import accuracy_score, f1_score

import attnlab
from attnlab.analysis.compare import bootstrap
from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.findings import findings
from attnlab.analysis.tables.notes import notes
from fake_runs import CLASSES

PE = {"model.pe": ["sin", "rope"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "rope": [40.2, 41.4, 40.9]}
LENGTH = """
import attnlab

@attnlab.register("metric", "length", better="lower")
def length(predictions, references):
    return sum(map(len, predictions)) / len(predictions)
"""


def said(messages):
    return " ".join(each.say() for each in messages)


def edited(scores, **edits):
    return [{"score": score, "edits": edits} for score in scores]


def version(parts):
    """Arguments for a run that uses this version of a plugin."""
    return {"code": parts, "edits": {"code": {"fingerprint": "c0de0001", "parts": parts, "entry_points": ["mine.py"]}}}


def store(folder, predictions, references):
    for split in ("validation", "test"):
        for kind, lines in (("predictions", predictions), ("references", references)):
            (folder / f"{split}.{kind}.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.mark.parametrize(("parameters", "is_noted"), [(800_000, False), (852_480, True)])
def test_a_larger_model_is_named_in_the_findings_and_the_notes(outputs, comparisons, parameters, is_noted):
    outputs.sweep("pe", PE, SCORES | {"rope": edited(SCORES["rope"], parameters=parameters)})
    (found,) = comparisons()
    assert ("It has 11.0% more parameters." in said(findings(found))) == is_noted
    assert ("pe=rope (+11.0%)" in said(notes(found))) == is_noted


def test_a_shared_learning_rate_is_noted_where_designs_differ(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    outputs.sweep("warmup", {"optimizer.warmup": [5, 7]}, {5: SCORES["sin"], 7: SCORES["rope"]})
    assert ["sweep.tune=optimizer.lr" in said(notes(each)) for each in comparisons()] == [True, False]


@pytest.mark.parametrize(("key", "values"), [("model.heads", [4, 8]), ("model.pe", ["sin", "rope"])])
def test_the_note_on_a_shared_rate_fits_rows_with_one_architecture(outputs, comparisons, key, values):
    outputs.sweep("one", {key: values}, dict(zip(values, SCORES.values(), strict=True)))
    (note,) = (each.say() for each in notes(comparisons()[0]) if "learning rate" in each.say())
    assert note.startswith("The learning rate was not tuned for each row") and "architecture" not in note


@pytest.mark.parametrize(
    ("count", "subset", "overlap"),
    [
        (1, "1 training row and 1 test row.", "1 test row or line also occurs"),
        (1001, "1,001 test rows.", "lines also occur "),
    ],
)
def test_a_count_of_one_takes_the_singular(outputs, comparisons, count, subset, overlap):
    rows = dict.fromkeys(("train", "validation", "test"), count)
    edits = {"data.rows": rows, "data.subset": True, "data.overlap": {"test": count}}
    outputs.sweep("pe", PE, {"sin": [30.0], "rope": ["diverged"]}, seeds=[0], run={"edits": edits})
    (found,), (board,) = comparisons(), comparisons("leaderboard")
    assert subset in said(notes(found)) and overlap in said(notes(found))
    assert "diverged in 1 of 1 run," in said(findings(found))
    assert ("with 1 test row." in said(notes(board))) == (count == 1)


def test_a_best_value_at_the_edge_of_the_sweep_is_a_warning(outputs, comparisons):
    means = {"sin": (20, 30, 25), "rope": (20, 30, 35)}
    scores = {(pe, lr): [means[pe][at]] for pe in means for at, lr in enumerate((0.001, 0.01, 0.1))}
    outputs.sweep("grid", PE | {"optimizer.lr": [0.001, 0.01, 0.1]}, scores, seeds=[0])
    text = said(notes(comparisons(best_over="optimizer.lr")[0]))
    assert "highest one tried for pe=rope, lr=0.1, so" in text and "learning rate was not tuned" not in text


def test_unclear_single_runs_get_the_command_of_one_sweep(outputs, comparisons):
    for seed, pe in np.ndindex(3, 2):
        outputs.run(30.0 + (seed + pe) % 3, seed, {"model.layers": 1, "model.pe": ("rel", "rope")[pe]})
    assert advice(comparisons("singles")[0]).commands[0].endswith("-m model.layers=1 model.pe=rel,rope seed=auto")


@pytest.mark.parametrize("metric", ["bleu", "chrf", "accuracy", "macro_f1"])
def test_test_set_noise_equals_scoring_each_resample_of_the_text(outputs, comparisons, metric, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 20)
    score, task, words = {
        "bleu": (lambda ours, theirs: corpus_bleu(ours, [theirs]).score, "translation", 7),
        "chrf": (lambda ours, theirs: corpus_chrf(ours, [theirs]).score, "translation", 7),
        "accuracy": (lambda ours, theirs: accuracy_score(theirs, ours), "classification", 1),
        "macro_f1": (lambda ours, theirs: f1_score(theirs, ours, average="macro"), "classification", 1),
    }[metric]
    random = np.random.default_rng(1)
    references, *systems = (np.array([" ".join(random.choice(CLASSES, words)) for _ in range(25)]) for _ in range(3))
    for pe, texts in zip(PE["model.pe"], systems, strict=True):
        edits = {f"metrics.test.{metric}": score(list(texts), list(references)), "signatures.chrf": "chrF"}
        store(outputs.run(0.5, settings={"model.pe": pe, "task": task}, edits=edits), texts, references)
    random = np.random.default_rng(0)
    resamples = [random.integers(25, size=25) for _ in range(20)]
    first, second = (np.array([score(list(texts[at]), list(references[at])) for at in resamples]) for texts in systems)
    (found,) = comparisons("singles", metric=metric)
    assert found.rows[1].test_set_noise == pytest.approx(np.percentile(second - first, [2.5, 97.5]))
    assert found.rows[1].verdict == "too few seeds" and "not a verdict" in said(notes(found))


def test_test_rows_with_the_same_input_are_resampled_together(outputs, comparisons):
    inputs = np.repeat(np.arange(8), [3, 3, 3, 3, 3, 1, 5, 3])
    is_right = {"sin": inputs < 7, "rope": inputs < 5}
    for pe, right in is_right.items():
        edits = {"metrics.test.accuracy": right.mean()}
        if pe == "rope":  # the other run stands for one in format 1
            edits["files"] = {"test.input-numbers.json": ""}
        folder = outputs.run(0.5, settings={"model.pe": pe, "task": "classification"}, edits=edits)
        store(folder, np.where(right, *CLASSES[:2]), [CLASSES[0]] * 24)
    (folder / "test.input-numbers.json").write_text(str(inputs.tolist()), encoding="utf-8")
    random = np.random.default_rng(0)
    drawn = [np.concatenate([np.flatnonzero(inputs == at) for at in random.integers(8, size=8)]) for _ in range(1000)]
    differences = [is_right["rope"][rows].mean() - is_right["sin"][rows].mean() for rows in drawn]
    noise = comparisons("singles", metric="accuracy")[0].rows[1].test_set_noise
    assert noise == pytest.approx(np.percentile(differences, [2.5, 97.5])) and noise[1] == 0
    (folder / "test.input-numbers.json").unlink()
    assert comparisons("singles", metric="accuracy")[0].rows[1].test_set_noise is None


def test_predictions_that_do_not_give_the_recorded_score_give_no_interval(outputs, comparisons):
    for pe in PE["model.pe"]:
        store(outputs.run(settings={"model.pe": pe}), ["a b c d e"], ["a b c d e"])
    assert comparisons("singles")[0].rows[1].test_set_noise is None


def test_a_row_that_sees_the_future_is_flagged_and_cannot_win(outputs, comparisons, aggregate, tmp_path):
    check = {"future": ["Conv sees the future."], "cache": ["The cache is off by 2."], "warnings": ["Padding leaks."]}
    outputs.sweep("pe", PE, SCORES | {"rope": edited(SCORES["rope"], check=check)})
    for found in (*comparisons(), *comparisons("leaderboard")):
        assert [row.name for row in found.winners] == ["pe=sin"] and found.rows[1].verdict == "sees the future"
        assert findings(found)[0].say().startswith("Warning: pe=rope sees the future")
        assert all(texts[0] in said(notes(found)) for texts in check.values())
    assert "sees the future" in aggregate()[1]
    assert '<td class="verdict sees-the-future"' in (tmp_path / "results" / "index.html").read_text(encoding="utf-8")


def test_the_record_says_which_way_a_metric_is_better(outputs, comparisons, aggregate):
    outputs.sweep("pe", PE, SCORES, run={"edits": {"directions": {"bleu": "lower"}}})
    assert comparisons()[0].rows[1].verdict == "worse"
    code, printed = aggregate("--metric", "chrf")
    assert code == 1 and "there can be no verdict" in printed


@pytest.mark.parametrize("kind", ["code", "singles"])
@pytest.mark.parametrize(("earlier", "current"), [(1, 3), (3, 1), (1, 2)])
def test_a_command_that_adds_seeds_is_given_only_if_the_current_plugin_lacks_them(
    outputs, comparisons, kind, earlier, current
):
    for parts, seeds in (("aaaa", range(earlier)), ("bbbb", range(current))):
        if kind == "code":
            outputs.sweep("pe", {"model.pe": ["rope"]}, SCORES, seeds=[*seeds], run=version(parts))
        else:
            for seed in seeds:
                outputs.run(SCORES["rope"][seed], seed, {"model.pe": "rope"}, **version(parts))
    (found,) = comparisons(kind)
    advised = advice(found)
    if current == 3:
        assert not advised.commands
        assert "mine.py, version 1. To add them, restore that version" in said(advised.sentences)
        assert said(advised.sentences).endswith("seed=0,1,2.")
    else:
        assert [command.split()[-1] for command in advised.commands] == ["seed=0,1,2"]


def test_a_single_run_of_an_earlier_plugin_gives_a_sweep_no_second_table(outputs, comparisons):
    outputs.run(20.0, settings={"model.pe": "rope"}, **version("aaaa"))
    scores = {"sin": [30, 31, 32], "rope": [{"score": each, **version("bbbb")} for each in (33, 34, 35)]}
    outputs.sweep("pe", {"model.pe": list(scores)}, scores)
    assert [each.compared for each in comparisons("singles")] == ["plugin code"]


def test_single_runs_of_a_plugin_compare_with_their_baseline_and_with_each_other(outputs, comparisons):
    outputs.run(30.0)
    for score, parts in ((35.0, "aaaa"), (37.0, "bbbb")):
        outputs.run(
            score,
            settings={"model.pe": "rope"},
            code=parts,
            edits={"code": {"fingerprint": "c0de0001", "parts": parts}},
        )
    by_key = {each.compared: each for each in comparisons("singles")}
    assert [[row.difference for row in by_key[key].rows] for key in ("model.pe", "plugin code")] == [
        [None, 7],
        [None, 2],
    ]
    assert [row.n for row in comparisons("leaderboard")[0].rows] == [1, 1, 1]


def test_a_plugins_metric_judges_stored_predictions(outputs, aggregate, read_csv, tmp_path):
    outputs.sweep("pe", PE, SCORES)
    for run in attnlab.compare("pe").runs:
        store(run.folder, ["x" * (run.config.seed + (20 if run.config.model.pe == "rope" else 5))], ["y"])
    (tmp_path / "mine.py").write_text(LENGTH)
    assert "--plugins" in aggregate("--metric", "length")[1]
    assert aggregate("--metric", "length", "--plugins", "mine.py")[0] == 0
    line = read_csv("results/pe/table.csv")[1]
    assert (line["test_length_mean"], line["verdict"]) == ("21.0", "worse")
    assert list(attnlab.compare("pe", metric="length", plugins="mine.py").table["verdict"]) == ["baseline", "worse"]


def test_compare_takes_runs_and_the_first_is_the_baseline(outputs):
    settings = {"model.pe": "rope"}, {"model.pe": "none"}, {"model.pe": "rope", "model.layers": 3}
    runs = [outputs.run(10.0 * at + seed, seed, each) for at, each in enumerate(settings) for seed in range(3)]
    assert list(attnlab.compare(runs[5::-1]).table["verdict"]) == ["baseline", "worse"]
    table = attnlab.compare(runs).table
    assert list(table["variant"]) == ["baseline", "pe=none", "layers=3"] and list(table["difference"][1:]) == [10, 20]
    with pytest.raises(attnlab.UserError, match="no comparison nothing"):
        attnlab.compare("nothing")


def test_a_comparison_shows_itself_and_keeps_a_users_text_as_text(outputs):
    outputs.sweep(
        "pe",
        {"variant": ["a", "<b>"]},
        {"a": SCORES["sin"], "<b>": SCORES["rope"]},
        meanings={"a": {}, "<b>": {"model.pe": "rope"}},
    )
    shown = attnlab.compare("pe")
    assert "<b> is better than a" in repr(shown)
    assert "&lt;b&gt; is better" in shown._repr_html_() and "<b>" not in shown._repr_html_()
