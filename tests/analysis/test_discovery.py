import json
import logging
import shutil

import pytest

from attnlab.analysis.compare.discover import compare
from attnlab.analysis.compare.naming import named
from attnlab.analysis.records.collect import collect
from attnlab.analysis.records.filters import select
from attnlab.analysis.tables.advice import advice, commands
from attnlab.analysis.tables.findings import findings, title
from attnlab.analysis.tables.notes import notes
from attnlab.analysis.tables.tables import change_table, score_table
from attnlab.config.setting import as_dict
from attnlab.errors import UserError
from attnlab.runs.composer import compose_run
from attnlab.runs.identity import identify
from fake_runs import FakeOutputs

PE = {"model.pe": ["sin", "none"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "none": [12.0, 13.0, 11.5]}
LATER = {"sin": [40.0, 40.5, 41.0], "none": [12.0, 13.0, 11.5]}


def table(comparison):
    return [(row.name, row.n, row.verdict) for row in comparison.rows]


def note_keys(comparison):
    return {note.key for note in notes(comparison)}


def test_copies_count_once_and_the_finished_copy_wins(outputs, tmp_path):
    outputs.sweep("pe", PE, SCORES)
    shutil.copytree(outputs.root, tmp_path / "backup" / "outputs")
    FakeOutputs(tmp_path / "a-laptop").run(status="running", edits={"updated": "2030"})
    sweep, _ = compare(collect([tmp_path, outputs.root / "runs"]))
    assert table(sweep) == [("pe=sin", 3, "baseline"), ("pe=none", 3, "worse")]


def test_two_machines_can_share_a_sweep(outputs, tmp_path):
    outputs.sweep("pe", {"model.pe": ["sin"]}, SCORES)
    FakeOutputs(tmp_path / "colab").sweep("pe", {"model.pe": ["none"]}, SCORES, updated="2030")
    assert table(compare(collect([tmp_path]))[0]) == [("pe=sin", 3, "baseline"), ("pe=none", 3, "worse")]


def test_folders_that_may_be_named(outputs):
    outputs.sweep("pe", PE, SCORES)
    moved = outputs.run(seed=9)
    shutil.move(moved, outputs.root / "replaced" / moved.name)
    for folder in (outputs.root, outputs.root / "runs", outputs.root.parent):
        found = collect([folder])
        assert (len(found.runs), len(found.sweeps)) == (6, 1)
    assert len(collect([outputs.run()]).runs) == 1


def test_an_edit_to_the_code_is_never_pooled_and_is_compared(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    outputs.sweep("pe", PE, LATER, run={"code": "beef0002", "edits": {"config.tag": "gated"}})
    (sweep,), (edit,) = comparisons(), comparisons("code")
    assert [row.labels["code"] for row in sweep.rows] == ["attnlab, version 1", "gated"] * 2
    assert [row.difference for row in sweep.rows] == pytest.approx([None, None, -18.3333, -28.3333], abs=1e-3)
    assert [row.verdict for row in edit.rows] == ["baseline", "better", "baseline", "unclear"]
    assert comparisons("singles") == []


@pytest.mark.parametrize(("again", "rows"), [("sin", 2), ("none", 3)])
def test_an_edit_tried_on_the_baseline_alone_stays_out_of_the_sweeps_table(outputs, comparisons, again, rows):
    outputs.sweep("pe", PE, {"sin": SCORES["sin"], "none": [29.0, 31.0, 32.0]})
    edited = {"code": "beef0002", "edits": {"config.tag": "gated"}}
    path = outputs.sweep("pe", {"model.pe": [again]}, LATER, run=edited)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"axes": PE}), encoding="utf-8")
    (sweep,), (edit,) = comparisons(), comparisons("code")
    assert len(sweep.rows) == rows and [row.labels["code"] for row in edit.rows] == ["attnlab, version 1", "gated"]
    assert "advice.code" in [sentence.key for sentence in advice(sweep).sentences]
    if again == "sin":
        assert table(sweep) == [("pe=sin", 3, "baseline"), ("pe=none", 3, "unclear")]
        assert sweep.rows[0].mean("test_bleu") == 30.5
        assert any(
            "code: attnlab, version 1. The baseline was also run with gated" in note.say() for note in notes(sweep)
        )


def test_one_tag_for_two_versions_keeps_them_apart(outputs, comparisons):
    for code in ("aaaa0001", "bbbb0002"):
        outputs.run(code=code, edits={"config.tag": "mine"})
    assert [row.name for row in comparisons("singles")[0].rows] == ["code=mine, version 1", "code=mine, version 2"]


def test_stale_keep_pools_across_code_but_no_seed_twice(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES, seeds=[0, 1])
    outputs.sweep("pe", PE, LATER, seeds=[1, 2], run={"code": "beef0002"}, stale="keep")
    (found,) = comparisons()
    assert found.rows[0].summary("test_bleu").values == (30.0, 40.0, 40.5)
    assert "note.mixed" in note_keys(found)


def test_a_changed_recipe_becomes_a_column(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    outputs.sweep("pe", PE, LATER, fixed={"optimizer.lr": 0.002})
    (found,) = comparisons()
    assert found.columns == ["model.pe", "optimizer.lr"]
    assert [row.baseline.name for row in found.rows[2:]] == ["pe=sin, lr=0.001", "pe=sin, lr=0.002"]


@pytest.mark.parametrize(
    "change",
    [
        {"fixed": {"optimizer.lr": 0.002}},
        {"run": {"code": "beef0002"}},
        {"run": {"edits": {"data.fingerprints.train": "x"}}},
    ],
)
def test_a_value_added_after_another_change_gets_no_verdict(outputs, comparisons, change):
    outputs.sweep("pe", {"model.pe": ["sin"]}, SCORES)
    path = outputs.sweep("pe", {"model.pe": ["none"]}, SCORES, **change)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"axes": PE}), encoding="utf-8")
    assert [row.verdict for row in comparisons()[0].rows] == ["baseline", "no baseline"]


def test_a_key_that_applies_to_one_variant_is_no_column(outputs, comparisons):
    rope = {"edits": {"settings": {"model.pe": "rope", "model.rope_base": 500.0}}}
    outputs.sweep("pe", {"model.pe": ["sin", "rope"]}, SCORES | {"rope": [rope | {"score": x} for x in LATER["sin"]]})
    assert table(comparisons()[0]) == [("pe=sin", 3, "baseline"), ("pe=rope", 3, "better")]


def test_single_runs_that_differ_in_one_setting_are_compared(outputs, comparisons):
    for heads, scores in ((8, SCORES["none"]), (4, SCORES["sin"])):
        for seed, score in enumerate(scores):
            outputs.run(score, seed, {"model.heads": heads})
    outputs.run(settings={"model.layers": 3, "model.pe": "rel"})
    outputs.run(settings={"model.heads": 2, "data.name": "multi30k"})
    (found,) = comparisons("singles")
    assert (table(found), found.rows[1].judgement.level) == (
        [("heads=8", 3, "baseline"), ("heads=4", 3, "better")],
        0.05,
    )
    assert commands(found)[0].endswith("-m model.heads=8 seed=0,1,2")
    outputs.run(seed=3)
    (extended,) = comparisons("singles")
    assert (extended.name, extended.rows[1].judgement.level) == (found.name, 0.01)


def test_a_single_run_is_compared_with_a_sweeps_runs(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    outputs.run(settings={"model.layers": 3})
    assert table(*comparisons("singles")) == [("layers=2", 3, "baseline"), ("layers=3", 1, "too few seeds")]


@pytest.mark.parametrize(
    ("task", "other", "boards"),
    [
        ("translation", {"edits": {"data.fingerprints.test": "other"}}, 2),
        ("translation", {"edits": {"data.fingerprints.validation": "other"}}, 2),
        ("translation", {"edits": {"signatures.bleu": "tok:zh"}}, 2),
        ("translation", {"settings": {"task": "summarization"}}, 2),
        ("translation", {"settings": {"data.tokenizer": "char"}}, 1),
        ("translation", {"status": "failed"}, 1),
        ("lm", {"settings": {"task": "lm", "data.tokenizer": "char"}}, 2),
        ("qa", {"settings": {"task": "qa", "data.loss_on": "all"}}, 2),
        ("masked_lm", {"settings": {"task": "masked_lm", "data.mask_rate": 0.3}}, 2),
    ],
)
def test_only_runs_that_were_scored_alike_share_a_leaderboard(outputs, comparisons, task, other, boards):
    outputs.run(settings={"task": task})
    outputs.run(seed=1, **other)
    found = comparisons("leaderboard")
    assert len({board.name for board in found}) == boards
    assert sum(len(board.runs) for board in found) == 2


def test_perplexities_of_two_vocabularies_are_not_compared(outputs, comparisons):
    outputs.sweep("tok", {"data.tokenizer": ["bpe", "char"]}, {"bpe": SCORES["sin"], "char": SCORES["none"]})
    assert comparisons()[0].rows[1].verdict == "worse"
    (found,) = comparisons(metric="perplexity")
    assert (found.rows[1].verdict, found.rows[1].difference) == ("not comparable", None)
    assert "note.evaluations" in note_keys(found)


@pytest.mark.parametrize(("key", "values"), [("data.tokenizer", ["bpe", "char"]), ("model.pe", ["sin", "none"])])
def test_a_bleu_table_warns_that_its_losses_have_two_vocabularies(outputs, comparisons, key, values):
    outputs.sweep("two", {key: values}, dict(zip(values, (SCORES["sin"], SCORES["none"]), strict=True)))
    assert ("note.vocabularies" in note_keys(comparisons()[0])) == (key == "data.tokenizer")


def test_a_sweep_over_corpora_compares_within_each(outputs, comparisons):
    scores = {(corpus, pe): SCORES[pe] for corpus in ("iwslt", "multi30k") for pe in SCORES}
    outputs.sweep("both", {"data.name": ["iwslt", "multi30k"]} | PE, scores)
    assert [row.verdict for row in comparisons()[0].rows] == ["baseline", "worse"] * 2


def test_times_from_another_machine_are_left_out(outputs, comparisons):
    fast = [{"score": 12.0, "edits": {"environment.threads": 8, "train_seconds": 1.0}}] * 3
    outputs.sweep("pe", PE, {"sin": SCORES["sin"], "none": [*fast[:2], 13.0]})
    (found,) = comparisons()
    assert [found.figure(row, "train_seconds") for row in found.rows] == pytest.approx([41, 42])
    assert "note.machines" in note_keys(found)


def test_subsets_and_synthetic_data_are_flagged(outputs, comparisons):
    outputs.sweep("a", PE, SCORES)
    outputs.sweep("b", PE, SCORES, fixed={"data.name": "iwslt"}, run={"edits": {"data.subset": True}})
    flags = [note_keys(each) & {"note.subset", "note.synthetic"} for each in comparisons()]
    assert flags == [{"note.synthetic"}, {"note.subset"}]


def test_a_variant_keeps_its_colour_from_table_to_table(outputs, comparisons):
    outputs.sweep("a", PE, SCORES)
    outputs.sweep("b", {"model.pe": ["rope", "none"]}, SCORES | {"rope": SCORES["sin"]})
    first, second = ({row.name: row.style for row in each.rows} for each in comparisons())
    assert first["pe=none"] == second["pe=none"] != second["pe=rope"]


def test_a_named_variant_shows_what_it_changed_less_the_keys_that_it_has_no_use_for(outputs, comparisons):
    meanings = {"baseline": {"model.d_ff": 64}, "no_ffn": {"model.ffn": False}}
    outputs.sweep("parts", {"ablation": list(meanings)}, dict.fromkeys(meanings, SCORES["sin"]), meanings=meanings)
    assert change_table(*comparisons()).rows == [("no_ffn", "model.ffn=false")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "values", "fixed"),
    [
        ("model.encoder_layers", [3, 1], "model.layers=3"),
        ("model.heads", [4, 8], "model.d_k=32"),
        ("model.heads", [2, 4], "model.kv_heads=2"),
        ("model.d_model", [128, 64], "model.d_v=32"),
        ("data.max_length", [32, 64], "data.max_target_length=32"),
        ("model.size", [2, 4], "model.pe=sin"),
        ("train.tokens_per_parameter", [1, 2], "train.batch_tokens=100"),
    ],
)
def test_a_key_that_is_only_spelt_differently_is_no_column(outputs, comparisons, key, values, fixed):
    scores = {}
    for value, each in zip(values, SCORES.values(), strict=True):
        config = compose_run(["model.d_model=128", "model.heads=4", fixed, f"{key}={value}"])
        edits = {"settings": identify(config, {}, {}, {}).settings, "config": as_dict(config)}
        scores[value] = [
            {"score": x, "edits": edits | {"config": edits["config"] | {"seed": seed}}} for seed, x in enumerate(each)
        ]
    outputs.sweep("sweep", {key: values}, scores)
    (sweep,) = comparisons()
    assert sweep.columns == [key] and [row.verdict for row in sweep.rows] == ["baseline", "worse"]


def test_a_study_is_judged_by_the_metric_that_it_names(outputs, comparisons, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("attnlab"), "propagate", True)
    scores = {"sin": [5.0, 5.01, 5.02], "none": [6.0, 6.01, 6.02]}  # sin has the higher loss at 512 tokens
    outputs.sweep("length", PE, scores, fixed={"task": "lm", "data.eval_contexts": (512,)}, metric="loss_at_512")
    assert comparisons()[0].rows[1].verdict == "better"
    assert "test loss at 512 tokens" in [column.header for column in score_table(comparisons()[0]).columns]
    assert comparisons(metric="perplexity")[0].rows[1].verdict == "worse"
    outputs.sweep("short", PE, scores, fixed={"task": "lm"}, metric="loss_at_512")
    assert [each.metric for each in comparisons()] == ["loss_at_512", "perplexity"]
    assert "short lack its study's metric loss_at_512" in caplog.text


def test_a_key_is_neither_shown_nor_matched_where_it_has_no_effect(outputs, comparisons):
    transformer = outputs.run(31, settings={"model.pe": "sin", "model.norm": "post"})
    outputs.run(30, settings={"model.architecture": "lstm"})
    (board,) = comparisons("leaderboard")
    assert [row.labels["model.norm"] for row in board.rows] == ["post", "n/a"]
    assert board.rows[1].name == "architecture=lstm"
    assert list(select(collect([outputs.root]), "model.pe=sin").runs) == [transformer.name]
    with pytest.raises(UserError, match="does not apply to any"):
        select(collect([outputs.root]), "model.window=16")


def test_masks_drawn_for_other_windows_are_not_compared(outputs, comparisons):
    scores = dict(zip((32, 64), SCORES.values(), strict=True))
    outputs.sweep("masked", {"data.max_length": [32, 64]}, scores, fixed={"task": "masked_lm"})
    assert comparisons()[0].rows[1].verdict == "not comparable"


def test_test_rows_met_in_training_are_noted(outputs, comparisons):
    outputs.sweep("clean", PE, SCORES)
    leaky = {"edits": {"data.overlap": {"validation": 0, "test": 12}}}
    outputs.sweep("leaky", PE, SCORES, fixed={"model.layers": 1}, run=leaky)
    assert ["note.overlap" in note_keys(each) for each in comparisons()] == [False, True]


def test_the_published_runs_are_read_only_by_name(outputs, tmp_path):
    own, ours = outputs.run(), FakeOutputs(tmp_path / "results" / "published" / "records").run(seed=1)
    assert list(collect([tmp_path]).runs) == [own.name]
    assert list(collect([tmp_path / "results" / "published"]).runs) == [ours.name]


def test_a_leaderboard_ranks_the_lowest_perplexity_first(outputs, comparisons):
    for pe, score in (("sin", 9.0), ("rope", 7.0), ("none", 11.0)):
        outputs.run(score, settings={"task": "lm", "model.pe": pe})
    assert [row.name for row in comparisons("leaderboard")[0].rows] == ["pe=rope", "pe=sin", "pe=none"]


def test_a_comparison_is_found_by_its_name_or_its_study(outputs):
    def sweep(name, depth, **fields):
        scores = {"sin": [30, 31, 32], "none": [20, 21, 22]}
        outputs.sweep(name, {"model.pe": [*scores]}, scores, fixed={"model.layers": depth}, study="pe", **fields)

    def names(name):
        return [each.name for each in named(compare(collect([outputs.root])), name)]

    sweep("pe-layers=1", 1, short_name="pe-f642")
    sweep("pe-layers=1", 1, short_name="pe-f642", run={"code": "beef0002"})
    sweep("pe-f642", 1)  # a copy in format 1
    sweep("pe-layers=3", 3, short_name="pe-0a1b")
    first = names("pe")[0]
    assert names("pe") == [first, "pe-layers=3"]
    assert names("pe-code") == [f"{first}-code"]
    assert names("pe-layers=3") == ["pe-layers=3"]
    sweep("pe", 2)
    assert names("pe") == ["pe"]


def test_a_subset_is_stated_only_of_the_runs_that_used_it(outputs, comparisons):
    outputs.run(settings={"data.name": "multi30k"})
    outputs.run(settings={"data.name": "multi30k", "data.limit_train": 2000}, edits={"data.subset": True})
    (board,) = comparisons("leaderboard")
    assert title(board).say() == "Leaderboard of multi30k for translation"
    assert "was used in 1 of the 2 runs: limit_train=2000." in " ".join(each.say() for each in notes(board))


def test_a_winner_is_not_called_best_when_a_better_variant_diverged_once(outputs, comparisons):
    outputs.sweep("pe", PE, {"sin": SCORES["sin"], "none": [50, 51, "diverged"]})
    first, second, *_ = (each.say() for each in findings(comparisons()[0]))
    assert first.startswith("pe=sin is best on validation, among the variants that never diverged")
    assert second.startswith("In the runs that finished, pe=none scored at least as well as pe=sin")


def test_a_run_without_a_plugin_is_not_said_to_have_its_switch_on(outputs, comparisons):
    for key in ("model.layers", "model.heads", "model.d_ff"):
        outputs.run(settings={key: 1}, edits={"unused": []})
    outputs.run(99, edits={"unused": [], "config.model.mine": True, "settings": {"model.mine": True}})
    (board,) = comparisons("leaderboard")
    assert board.rows[0].name == "mine=true" and not board.usual["model.mine"]
