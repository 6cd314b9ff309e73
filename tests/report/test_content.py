import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest
from omegaconf import OmegaConf

from attnlab import registry
from attnlab.cli import run
from attnlab.report.experiments import CONCLUDED
from attnlab.report.wording import TEMPLATES, words_in
from attnlab.runs.composer import Composer
from attnlab.runs.parameters import by_module
from attnlab.verdicts.verdict import Word
from tiny import ROOT

SCRIPT = Path(__file__).parents[2] / "scripts" / "report.py"


def test_both_languages_have_every_phrase_with_the_same_gaps():
    def gaps(words):
        return {key: {name for _, name, _, _ in Formatter().parse(text) if name} for key, text in words.items()}

    assert gaps(words_in("zh")) == gaps(words_in("en"))
    assert words_in("zh")["verdict.better"] == "更优"


def test_in_every_template_each_english_passage_has_a_chinese_one_with_the_same_references():
    for path in (path for path in TEMPLATES.rglob("*") if path.is_file() and path.name != "cover.tex"):
        for passage in re.findall(r"(?m)(?:^(?:en|zh)\| .*\n)+", path.read_text(encoding="utf-8")):
            english, chinese = ("".join(re.findall(rf"(?m)^{mark}\| (.*)", passage)) for mark in ("en", "zh"))
            assert english and chinese, (path.name, passage)
            references = r"\\(?:cite|ref|eqref|label)\{[^}]*\}"
            assert set(re.findall(references, english)) == set(re.findall(references, chinese)), (path.name, passage)


@pytest.mark.parametrize(
    ("language", "finding"),
    [("en", "pe=none is worse than pe=sin after 200 steps: $-$10.00"), ("zh", "pe=none 劣于 pe=sin")],
)
def test_scores_findings_and_commands_come_from_the_runs(report, positions, language, finding):
    files = report("--lang", language)
    assert finding in files["generated/results.tex"]
    assert r"none & 3 & 21.00 $\pm$ 1.00 & 21.00 $\pm$ 1.00 & $-$10.00" in files["generated/results.tex"]
    assert r"31.00 $\pm$ 1.00" in files["generated/conclusions.tex"]
    assert "-m model.pe=sin,none seed=0,1,2" in files["generated/commands.txt"]
    assert "& 0, 1, 2 & 6 & 6 & 4.1 & 6.0" in files["generated/reproduction.tex"]  # 246 s, and six times 60 s
    assert bool(re.search("[一-鿿]", "".join(files.values()))) == (language == "zh")


def test_commands_that_need_another_run_say_so(report, outputs, positions):
    outputs.run(settings={"distill.teacher": "teacher"})
    assert "train that run first" in report()["generated/reproduction.tex"]
    assert "train that run first" not in report("pe")["generated/reproduction.tex"]


def test_the_studies_questions_and_notes_are_translated_and_a_users_own_is_kept(report, outputs):
    studies = {path.stem: OmegaConf.load(path).study for path in ROOT.glob("conf/study/*.yaml")}
    notes = {study.published.note for study in studies.values() if "published" in study}
    translated = {text for key, text in words_in("en").items() if key.startswith("study.")}
    assert translated and translated <= notes | {study.question for study in studies.values()}
    rows = [{"labels": {"model.heads": 1}, "figures": {"test_bleu": 27.3}}]
    published = {"source": "A paper", "note": studies["paper"].published.note, "rows": rows}
    for key, question in (("model.heads", "At a fixed width, how many heads are best?"), ("model.layers", "Why?")):
        outputs.sweep(key, {key: [1, 8]}, {1: [30, 31, 32], 8: [20, 21, 22]}, question=question, published=published)
    results = report("--lang", "zh")["generated/results.tex"]
    assert "多少个注意力头最好" in results and "Why?" in results and "how many heads" not in results
    assert "拆分复合词" in results and "compounds" not in results


def test_only_the_variants_used_are_defined_listed_and_cited(report, outputs, positions):
    outputs.sweep("other", {"model.pe": ["rope"]}, {"rope": [1, 2, 3]}, fixed={"model.norm_type": "rmsnorm"})
    with_rope, without = ("".join(report(name).values()) for name in ("other", "pe"))
    for sign in (r"\paragraph{Rotary", "class Rotary(", "RMSNorm}(x)", r"\bibitem{zhang2019}"):
        assert sign in with_rope
        assert sign not in without
    assert "class Sinusoidal(" in without
    assert "class Sinusoidal(" not in with_rope


def test_an_lstm_is_not_given_the_settings_of_a_transformer(report, outputs):
    outputs.run(settings={"model.architecture": "lstm"})
    files = report()
    assert "recurrent baseline" in files["sections/method.tex"]
    assert "Multi-head" not in files["sections/method.tex"]
    assert "model.heads" not in files["generated/hyperparameters.tex"]


@pytest.mark.parametrize("task", registry.parts("task"))
def test_each_task_defines_its_own_headline_metric(report, outputs, task):
    outputs.run(
        score=2, settings={"task": task, "model.architecture": registry.find("task", task).trait("architectures")[0]}
    )
    setup = report()["sections/setup.tex"]
    signs = {"translation": "{BLEU}", "summarization": "{ROUGE}", "qa": "{token F1}", "classification": "{Macro F1}"}
    signs |= {"masked_lm": "{Masking.}"}
    assert [name for name, sign in signs.items() if sign in setup] == [task] * (task in signs)
    assert ("{Running text.}" in setup) == (task in ("lm", "masked_lm"))


def test_hyperparameters_are_shared_or_shown_by_experiment(report, outputs, positions):
    outputs.sweep("wide", {"model.heads": [2, 8]}, {2: [1, 2, 3], 8: [4, 5, 6]}, fixed={"model.d_model": 256})
    table = report("wide", "pe")["generated/hyperparameters.tex"]
    for line in (r"model.d\_model & 256 & 128 \\", r"model.heads & 2 / 8 & 4 \\", r"model.pe & sin & sin / none \\"):
        assert line in table
    assert table.count("model.layers & 2 &") == 1


def test_a_leaderboard_is_covered_only_for_runs_that_no_comparison_shows(report, outputs, positions):
    assert "Leaderboard" not in report()["generated/results.tex"]
    outputs.run(settings={"data.name": "lone"}, edits={"config.corpus.kind": "catalogued"})
    assert re.findall(r"Leaderboard of (\w+)", report()["generated/results.tex"]) == ["lone"]


def test_options_of_the_aggregator_apply_and_are_in_the_commands(report, positions):
    files = report("--baseline", "model.pe=none")
    assert "pe=sin is better than pe=none" in files["generated/results.tex"]
    assert "--baseline model.pe=none" in files["generated/commands.txt"]


@pytest.mark.parametrize("in_checkout", [True, False])
def test_the_commands_say_how_to_install_a_wheel_only_outside_a_checkout(report, positions, monkeypatch, in_checkout):
    monkeypatch.setattr("attnlab.report.commands.IN_CHECKOUT", in_checkout)
    commands = report()["generated/commands.txt"]
    assert ("-r requirements.txt" in commands, "wheel file" in commands) == (in_checkout, not in_checkout)


def test_every_cited_work_exists_and_every_work_is_cited():
    text = "".join(path.read_text(encoding="utf-8") for path in TEMPLATES.rglob("*.t*"))
    cited = {key for keys in re.findall(r"\\cite\{(.*?)\}", text) for key in keys.split(",")}
    assert cited == set(re.findall(r"(?m)^(\w+) = ", (TEMPLATES / "references.toml").read_text(encoding="utf-8")))


@pytest.mark.parametrize("warmup", [0, 250])
def test_warm_up_clipping_and_decay_are_described_only_if_they_were_used(report, outputs, warmup):
    plain = {"optimizer.clip": None, "optimizer.weight_decay": 0.0, "optimizer.name": "adam"}
    outputs.run(settings={"optimizer.warmup": warmup, "optimizer.schedule": "constant"} | ({} if warmup else plain))
    files = report()
    for name, words in (
        ("sections/method.tex", "the learning rate rises"),
        ("sections/method.tex", "eight decay"),
        ("sections/implementation.tex", "clipping limit"),
        ("generated/settings.tex", "250 warm-up steps, constant"),
    ):
        assert (words in files[name]) == bool(warmup)
    assert ("no warm-up" in files["generated/settings.tex"]) != bool(warmup)


def test_no_warm_up_is_claimed_for_a_plugins_schedule(report, outputs):
    outputs.run(settings={"optimizer.schedule": "zigzag"})
    files = report()
    assert "zigzag is a function" in files["sections/method.tex"] and "rises" not in files["sections/method.tex"]
    assert "warm-up" not in files["generated/settings.tex"]


def test_the_table_in_words_loses_no_setting_and_merges_equal_baselines(report, outputs):
    fixed = {"model.d_ff": 300, "model.qk_norm": True, "train.epochs": 5}
    outputs.sweep("heads", {"model.heads": [4, 8]}, {4: [1, 2, 3], 8: [4, 5, 6]}, fixed=fixed)
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [1, 2, 3], "none": [4, 5, 6]}, fixed=fixed)
    table = report()["generated/settings.tex"]
    for line in (
        " & Experiment 1, 2 ",
        "& width 300, ReLU ",
        "& 5 epochs, 200 steps in all",
        r"& model.qk\_norm=true ",
    ):
        assert line in table


@pytest.mark.parametrize(
    ("settings", "boxes"),
    [
        (
            {"model.norm": "post", "model.decoder_layers": 5},
            {"add, LayerNorm": 5, "cross-attention": 1, r"\times 5": 1},
        ),
        ({"model.norm": "pre", "model.ffn": False, "model.pe": "rope"}, {"{LayerNorm}": 5, "feed-": 0, "rotary": 2}),
        ({"model.residual": False, "model.architecture": "decoder", "task": "lm"}, {"{add": 0, "cross-attention": 0}),
    ],
)
def test_the_figure_follows_the_settings(report, outputs, settings, boxes):
    outputs.run(settings=settings)
    figure = report()["generated/architecture.tex"]
    assert {box: figure.count(box) for box in boxes} == boxes


def test_parameters_by_module_come_from_the_record_or_else_from_the_weights(report, outputs):
    folder = outputs.run(edits={"parameters": 1000, "modules": {"embedding": 250, "decoder.cross_attention": 750}})
    assert r"decoder cross-attention & 750 & 75.0\%" in report()["generated/architecture.tex"]
    outputs.run(edits={"parameters": 1000})
    assert "It has 1,000 parameters; its records do not divide" in report()["generated/architecture.tex"]

    shutil.rmtree(folder)
    released = ROOT / "tests" / "fixtures" / "format_1"
    total = json.loads(next(released.glob("runs/*/run.json")).read_bytes())["parameters"]
    table = report("--runs", str(released))["generated/architecture.tex"]
    assert f"Total & {total:,} &" in table and "encoder feed-forward &" in table


def test_the_parameters_of_the_users_own_modules_have_their_names(report, outputs):
    names = ("wte.weight", "h.0.attn.c_attn.weight", "h.1.attn.c_proj.bias", "h.0.mlp.0.weight", "h.0.ln_1.weight")
    sizes = [(f"network.transformer.{name}", 200) for name in names]
    assert by_module(sizes) == {"wte": 200, "h.attn": 400, "h.mlp": 200, "h.ln_1": 200}
    assert by_module([("decoder.layers.skips", 2)]) == {"decoder.skips": 2}
    outputs.run(edits={"parameters": 1000, "modules": by_module(sizes), "config.model.architecture": "nano"})
    table = report()["generated/architecture.tex"]
    assert r"h.attn & 400 & 40.0\%" in table and "summed over layers (nano)" in table


def test_samples_stand_beside_their_references(report, outputs):
    folder = outputs.run()
    for name, text in (("predictions", "Ein Hund.\nEine Maus.\n"), ("references", "Der Hund.\nDie 100% Katze.\n")):
        (folder / f"test.{name}.txt").write_text(text, encoding="utf-8")
    assert "did not keep the inputs" in report()["generated/results.tex"]
    (folder / "test.first-inputs.json").write_text('["The dog.", "The cat."]', encoding="utf-8")
    lines = ["input & The cat.", r"reference & Die 100\% Katze.", "grammar & Eine Maus."]
    assert " \\\\\n".join(lines) in report()["generated/results.tex"]


def test_what_cannot_be_reported_is_explained_and_writes_nothing(outputs, capsys):
    def error(*arguments):
        assert run("report", list(arguments)) == 1
        return capsys.readouterr().err

    assert "No runs in outputs" in error()
    outputs.run(status="failed")
    assert "No run has finished" in error()
    outputs.sweep("heads", {"model.heads": [2]}, {2: [1, 2, 3]})
    assert "Did you mean heads?" in error("head")
    assert not Path("results").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "unwanted"), [(["--help"], "matplotlib"), (["--no-pdf"], "torch")])
def test_heavy_packages_stay_unimported(outputs, arguments, unwanted):
    outputs.run()
    command = [sys.executable, "-X", "importtime", SCRIPT, *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert unwanted not in imported


def test_the_repository_defaults_to_the_recorded_remote(report, outputs):
    outputs.run(edits={"environment.repository": "https://example.org/lab"})
    assert r"\href{https://example.org/lab}" in report()["generated/reproduction.tex"]
    assert "example.org/lab" not in json.dumps(report("--repository", "https://example.org/mine"))


def test_a_wide_table_is_split_and_loses_no_column(report, outputs):
    outputs.sweep("grid", {"model.pe": ["sin"], "model.layers": [1, 3]}, {("sin", 1): [1], ("sin", 3): [2]}, seeds=[0])
    assert not report()["generated/appendix.tex"]
    _, first, second = report("--appendix")["generated/appendix.tex"].split("Other scores and costs")
    assert ("test loss" in first, "test loss" in second) == (True, False)
    assert re.search(r"sin & 3 & .*1,152,000 & 9,000 & 60\.0", second)


def test_the_extended_study_shares_the_assignments_baseline_without_a_misleading_notice():
    plain, same = (
        Composer().compose([f"study={study}", f"variant={variant}"])
        for study, variant in (("assignment", "baseline"), ("assignment_extended", "plain_adam"))
    )
    assert plain.config == same.config and not same.notices


def test_a_shared_training_counts_once_in_the_time_that_was_spent(report, outputs):
    times = {"train_seconds": 600.0, "total_seconds": 660.0}
    first = outputs.run(edits=times)
    for beam in (2, 4):
        outputs.run(settings={"decode.beam": beam}, edits=times | {"trained_in": first.name})
    assert "& 3 & 3 & 10.0 & 13.0" in report()["generated/reproduction.tex"]


@pytest.mark.parametrize(("language", "words"), [("en", "no better than a trivial predictor"), ("zh", "未学会任务")])
def test_rows_at_chance_are_concluded_as_nothing_learnt_and_none_is_the_best(report, outputs, language, words):
    scores = {"sin": [0.33, 0.34, 0.32], "none": [0.34, 0.33, 0.34]}
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, scores, fixed={"task": "classification"})
    files = report("--lang", language)
    for name in ("generated/conclusions.tex", "generated/summary.tex"):
        assert words in files[name] and "best" not in files[name] and "最好" not in files[name]
    assert "schuirmann" not in files["sections/setup.tex"] and re.search("trivial|平凡", files["sections/setup.tex"])


def test_every_verdict_of_the_conclusion_has_its_words():
    assert {f"conclusion.{verdict}" for verdict in CONCLUDED} <= words_in("en").keys()
    without_conclusion = {"", "baseline", "same as baseline", "not comparable", "no baseline"}
    assert set(get_args(Word)) == {*CONCLUDED, *without_conclusion}


@pytest.mark.parametrize(("architecture", "task"), [("encoder", "classification"), ("decoder", "lm")])
def test_only_a_decoder_is_drawn_as_causal(report, outputs, architecture, task):
    outputs.run(0.9, settings={"model.architecture": architecture, "task": task})
    figure = report()["generated/architecture.tex"]
    assert "self-attention" in figure and ("causal" in figure) == (architecture == "decoder")
