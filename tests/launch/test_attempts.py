"""Attempts on a baseline, with a launcher that writes scripted scores instead of training."""

import json
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import ttest_ind, ttest_rel

import attnlab
from attnlab.analysis.compare.discover import compare
from attnlab.analysis.records.collect import collect
from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.findings import findings
from attnlab.analysis.tables.tables import csv_rows
from attnlab.cli import run
from attnlab.errors import UserError
from attnlab.launch.backup import Backup
from attnlab.runs import code
from attnlab.runs.attempts import read_attempts
from fake_runs import write_json
from launch.test_adaptive import PLUGIN, said, sweep
from tiny import ROOT, records

pytestmark = pytest.mark.usefixtures("here")

LIST = Path("outputs/attempts.jsonl")


def gains(first, fresh=None):
    """Every row but `sin` gains so much on the usual seeds, and so much on fresh ones."""

    def score(config):
        gain = first if config.seed < 10_000 or fresh is None else fresh
        noise = random.Random(f"{config.model.pe}{config.seed}").gauss(0, 0.1)
        return 30 + noise + (0 if config.model.pe == "sin" else gain)

    return score


def idea(name, *arguments, score=None, **options):
    return sweep(f"model.pe=sin,{name}", "seed=auto", *arguments, score=score or gains(9), **options)


def edit(power, seeds="seed=auto", *arguments, score=None):
    Path("mine.py").write_text(PLUGIN.format(power=power), encoding="utf-8")
    return sweep("plugins=mine.py", "model.pe=sin,mine", seeds, *arguments, score=score or gains(9))


def edit_source(monkeypatch):
    edited = code.core_files() | {"model/positions.py": "edited"}
    monkeypatch.setattr(code, "core_files", lambda: edited)


def latest(outputs="outputs"):
    tables = [table for table in compare(collect([outputs])) if table.kind == "sweep"]
    return max(tables, key=lambda table: table.sweep.record["updated"])


def outcome(outputs="outputs"):
    line = csv_rows(latest(outputs))[-1]
    return line["attempt"], line["verdict"], line["confirmed"]


def numbers(outputs="outputs"):
    return [attempt.number for attempt in read_attempts(Path(outputs))[0]]


def seeds_of(launcher):
    return sorted({job.config.seed for job in launcher.trained})


@pytest.mark.slow
def test_a_later_win_is_confirmed_on_seeds_that_the_folder_never_used(capsys):
    assert seeds_of(idea("rope")) == [0, 1, 2] and outcome() == (1, "better", None)
    sweep("model.pe=sin", "seed=10101")
    launcher = idea("rel", score=gains(9, fresh=5))
    assert seeds_of(launcher) == [0, 1, 2, 10200, 10201, 10202] and outcome() == (2, "better", True)
    assert latest().rows[1].difference == pytest.approx(5, abs=0.3)
    printed = capsys.readouterr().out
    assert "This is attempt 2, so its win was confirmed" in printed and "has had 2 attempts" in printed
    for done, ahead in enumerate(launcher.outlooks):
        assert ahead.fewest <= len(launcher.trained) - done <= ahead.most
    assert attnlab.compare(latest().name).table["confirmed"].tolist() == [None, True]
    assert latest().sweep.seeds == [0, 1, 2]  # advice lists these, and must not spend fresh ones


@pytest.mark.slow
def test_a_lucky_win_is_not_confirmed_and_cannot_be_tried_again():
    idea("rope")
    idea("rel", score=gains(9, fresh=0))
    assert outcome() == (2, "equivalent", False)
    assert "that win was not confirmed" in findings(latest())[-1].say()
    assert not idea("rel", "sweep.max_seeds=20").trained
    assert not sweep("model.pe=sin,rope,rel", "seed=auto", score=gains(9)).trained
    assert (outcome(), numbers()) == ((2, "equivalent", False), [1, 2])


@pytest.mark.slow
def test_a_table_of_single_runs_does_not_judge_a_pair_again():
    idea("rope")
    idea("rel", score=gains(9, fresh=0))
    sweep("model.pe=none", "seed=0,1,2", "output_dir=single", score=gains(9))
    found = collect(["outputs", *Path("single/runs").iterdir()])
    (table,) = [table for table in compare(found, baseline="sin") if table.kind == "singles"]
    verdicts = {row.labels["model.pe"]: row.verdict for row in table.rows}
    assert verdicts == {"sin": "baseline", "rope": "", "rel": "", "none": "better"}
    assert "gives no verdict for" in said(table)


@pytest.mark.slow
def test_leaving_out_rows_of_an_attempt_keeps_holms_adjustment():
    def score(config):
        """Alone, `rope` would win in the first round."""
        gain = (9, 8, 10)[config.seed % 3] if config.model.pe == "rope" else 0
        return gains(0)(config) + gain

    idea("rope,rel,none", score=score)
    whole = latest().rows[1].judgement
    assert not idea("rope", score=score).trained
    base, rope = latest().rows
    assert (rope.judgement, rope.n) == (whole, 5)
    test = ttest_rel(*(row.summary("test_bleu").values for row in (rope, base)))
    assert rope.judgement.p_adjusted == pytest.approx(3 * test.pvalue)
    assert "also counts 2 other rows" in said(latest())
    assert max(latest().sweep.rows, key=lambda row: bool(row.attempt)).runs == [own.id for own in rope.runs]


TUNE = "sweep.tune=optimizer.lr"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ([[TUNE, "optimizer.lr=0.001"]], ["optimizer.lr=0.002"]),
        ([["optimizer.lr=0.001"], [TUNE, "optimizer.lr=0.001"]], ["optimizer.lr=0.002"]),
        ([[TUNE, "optimizer.lr=0.001"]], [TUNE, "optimizer.lr=0.003"]),
        ([["train.max_steps=32", "sweep.ladder=train.max_steps"]], ["train.max_steps=8"]),
        ([["train.max_steps=8"]], ["train.max_steps=32", "sweep.ladder=train.max_steps"]),
    ],
)
def test_a_baseline_is_the_same_at_each_tuned_value_and_on_each_rung(earlier, later):
    def score(config):
        return gains(9)(config) - 1000 * abs(config.optimizer.lr - 0.002)

    for arguments in earlier:
        idea("rope", *arguments, score=score)
    idea("rel", *later, score=score)
    assert outcome() == (2, "better", True) and "has had 2 attempts" in said(latest())


@pytest.mark.slow
@pytest.mark.parametrize(("fresh", "expected"), [(9, ("worse", True)), (0, ("equivalent", False))])
def test_a_new_idea_in_the_baselines_place_is_confirmed_too(fresh, expected):
    assert seeds_of(sweep("model.pe=rope,sin", "seed=auto", score=gains(9))) == [0, 1, 2]
    sweep("model.pe=rel,sin", "seed=auto", score=gains(9, fresh))
    assert outcome()[1:] == expected and "The baseline is a later attempt" in findings(latest())[-1].say()
    idea("rel", score=gains(9, fresh))
    assert (numbers(), outcome()[2]) == ([1, 1, 2], expected[1])


@pytest.mark.slow
@pytest.mark.parametrize(("fresh", "expected"), [(9, "worse"), (0, "equivalent")])
def test_another_baseline_in_the_table_keeps_the_confirmation(fresh, expected):
    idea("rope")
    idea("rel", score=gains(9, fresh))
    (table,) = [table for table in compare(collect(["outputs"]), baseline="rel") if table.name == latest().name]
    assert table.rows[0].verdict == expected and table.rows[0].difference == pytest.approx(-fresh, abs=0.3)


@pytest.mark.slow
def test_a_loser_pays_nothing_and_a_dry_run_adds_nothing():
    idea("rope", "dry_run=true")
    assert not LIST.exists()
    idea("rope")
    idea("rel", "dry_run=true")
    assert seeds_of(idea("none", score=gains(-9))) == [0, 1, 2]
    assert (outcome(), numbers()) == ((2, "worse", None), [1, 2])


@pytest.mark.slow
def test_a_stop_in_mid_confirmation_shows_no_win_and_reaches_the_same_runs():
    for outputs in ("straight", "outputs"):
        idea("rope", f"output_dir={outputs}")
    idea("none,rel", "output_dir=straight")
    with pytest.raises(KeyboardInterrupt):
        idea("rel", stop_after=5)
    assert outcome() == (2, "unclear", False)
    assert "must win again on fresh seeds" in findings(latest())[-1].say()
    assert advice(latest()).sentences[0].key == "advice.go on"
    shutil.rmtree("outputs")
    idea("rope")
    with pytest.raises(KeyboardInterrupt):
        idea("none,rel", stop_after=9, order=1)
    idea("none,rel", order=2)
    assert [own["id"] for own in records("outputs")] == [own["id"] for own in records("straight")]


@pytest.mark.slow
def test_each_baseline_of_a_second_axis_counts_its_own_attempts():
    idea("rope", "model.layers=1")
    idea("rel", "model.layers=1,2")
    found = {line["model.layers"]: (line["attempt"], line["confirmed"]) for line in csv_rows(latest())[2:]}
    assert found == {1: (2, True), 2: (1, None)}


@pytest.mark.slow
def test_only_the_top_rung_of_a_ladder_is_confirmed():
    idea("rope", "train.max_steps=32")
    trained = idea("rel", "train.max_steps=32", "sweep.ladder=train.max_steps").trained
    assert {job.config.train.max_steps for job in trained if job.config.seed >= 10_000} == {32}
    assert (outcome(), numbers()) == ((2, "better", True), [1, 2])


@pytest.mark.slow
def test_an_edit_of_attnlabs_source_is_an_attempt_on_the_same_baseline(monkeypatch):
    idea("rope")
    edit_source(monkeypatch)
    idea("rope")
    assert outcome() == (2, "better", True)


@pytest.mark.slow
def test_listed_seeds_count_earlier_versions_and_give_the_command_that_confirms():
    for power in (1, 2, 3):
        edit(power, "seed=0,1,2", score=gains(power))
    table = latest()
    scores = [row.summary("test_bleu").values for row in table.rows]
    assert table.rows[1].judgement.p_adjusted == pytest.approx(3 * ttest_ind(*scores, equal_var=False).pvalue)
    assert "also counts 2 other versions" in said(table) and outcome() == (3, "better", None)
    edit(3, "seed=0,1,2,3", score=gains(3))
    assert not edit(1, "seed=0,1,2").trained and numbers() == [1, 2, 3]

    (command,) = advice(latest()).commands
    assert command.endswith("seed=auto")
    Path("mine.py").write_text(PLUGIN.format(power=3), encoding="utf-8")
    sweep(*shlex.split(command)[3:], score=gains(3))
    assert (outcome(), numbers()) == ((3, "better", True), [1, 2, 3])
    (history,) = latest().histories
    assert [(row.attempt.number, round(row.difference)) for row in history] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "phrases"),
    [
        ("en", ["its win was confirmed", "has had 2 attempts", "had never been used", "attnlab, attempt 2 (current)"]),
        ("zh", ["其胜出已经过复核", "共有 2 次尝试", "从未用过的种子", "attnlab（第 2 次尝试）（当前）"]),
    ],
)
def test_the_report_says_the_same(language, phrases, monkeypatch):
    idea("rope")
    edit_source(monkeypatch)
    idea("rope")
    assert run("report", ["--no-pdf", "--lang", language, latest().name]) == 0
    folder = Path(f"results/report-{language}")
    text = "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.tex"))
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert [*folder.glob("figures/*-history-1.pdf")]


@pytest.mark.slow
def test_a_row_that_joined_a_sweep_without_its_baseline_counts_too():
    sweep("model.pe=sin,rope", "seed=0")
    sweep("model.pe=none", "seed=0")
    idea("rel")
    assert outcome() == (3, "better", True)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["sweep.tune=optimizer.lr"]])
def test_a_folder_from_before_attempts_were_kept(options):
    def score(config):
        return gains(9)(config) - 1000 * abs(config.optimizer.lr - 0.002)

    idea("rope", *options, score=score)
    idea("rel", *options, score=score)
    LIST.unlink()
    for folder in Path("outputs/runs").glob("*-s10???-*"):
        shutil.rmtree(folder)
    for path in Path("outputs/sweeps").glob("*/sweep.json"):
        record = json.loads(path.read_bytes())
        del record["attempts"], record["earlier_rows"]
        record["seeds"] = [0, 1, 2]
        record["cells"] = [cell for cell in record["cells"] if cell["seed"] < 3]
        for row in record["rows"]:
            row.pop("attempt", None)
        write_json(path, record)
    assert latest().rows[1].verdict == "better" and "attempt" not in csv_rows(latest())[1]
    assert not idea("rope", *options, score=score).trained
    assert min(seeds_of(idea("rel", *options, score=score))) >= 10_000
    assert (outcome(), numbers()) == ((2, "better", True), [1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("with_list", [True, False])
def test_a_copied_folder_gives_the_same_table_and_goes_on_counting(with_list):
    idea("rope")
    idea("rel")
    shutil.copytree("outputs", "copy", ignore=None if with_list else shutil.ignore_patterns(LIST.name))
    assert csv_rows(latest("copy")) == csv_rows(latest())
    assert not idea("rel", "output_dir=copy").trained
    assert seeds_of(idea("none", "output_dir=copy"))[-1] == 10202
    assert (numbers("copy"), numbers()) == ([1, 2, 3], [1, 2])


@pytest.mark.slow
def test_a_backup_keeps_the_list():
    idea("rope")
    Backup(Path("outputs"), Path("drive")).save()
    Backup(Path("restored"), Path("drive")).restore()
    idea("rel", "output_dir=restored")
    assert outcome("restored") == (2, "better", True)


@pytest.mark.slow
def test_the_list_remembers_what_was_deleted():
    idea("rope")
    shutil.rmtree("outputs/runs")
    shutil.rmtree("outputs/sweeps")
    idea("rel")
    assert outcome() == (2, "better", True)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda text: b"\xff\x00[]\n7\n"])
def test_a_damaged_list_is_kept_and_written_again(damage, messages):
    idea("rope")
    idea("rel")
    whole = LIST.read_bytes()
    LIST.write_bytes(damage(whole))
    assert outcome() == (2, "better", True)
    assert not idea("rel").trained
    assert sorted(LIST.read_bytes().splitlines()) == sorted(whole.splitlines())
    assert [copy.read_bytes() for copy in Path("outputs/replaced").glob("attempts-*")] == [damage(whole)]
    assert "attempts.jsonl was damaged" in messages.text


def test_a_list_of_a_newer_format_is_left_alone():
    write_json(LIST, {"format": 99})
    with pytest.raises(UserError, match="Upgrade attnlab"):
        idea("rope")
    assert json.loads(LIST.read_bytes()) == {"format": 99}


ADDING = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from attnlab.runs.attempts import Attempt
from attnlab.sweeps.attempts import add_to_list
print(flush=True)
input()
for edit in range(15):
    row = Attempt(0, "pe=mine", sys.argv[2], str(edit), "", (), "", "", "pe=sin", "baseline", "", 0, "")
    add_to_list([row], Path("outputs"), set())
"""


@pytest.mark.slow
def test_commands_that_add_attempts_at_once_get_their_own_numbers_and_seeds():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [subprocess.Popen([sys.executable, "-c", ADDING, ROOT / "src", name], **pipes) for name in "ab"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in both:
        process.communicate(timeout=60)
    attempts, damaged = read_attempts(Path("outputs"))
    assert (numbers(), damaged) == (list(range(1, 31)), 0)
    assert len({attempt.first_fresh_seed for attempt in attempts}) == 30


@pytest.mark.slow
def test_further_tuning_seeds_step_back_from_a_cliff_and_count_in_no_verdict():
    def score(config):
        if config.optimizer.lr > 0.002:
            return "diverged"
        is_unlucky = config.optimizer.lr == 0.002 and config.seed != 1000
        return gains(9)(config) + 1000 * config.optimizer.lr - (6 if is_unlucky else 0)

    launcher = idea("rope", "sweep.tune=optimizer.lr", score=score)
    table = latest()
    assert [(row.adjusted["optimizer.lr"], row.n, row.search.state) for row in table.rows] == [(0.001, 3, "found")] * 2
    assert len(table.every_run) == len(launcher.trained) and "further tuning seeds decided" in said(table)
    for done, ahead in enumerate(launcher.outlooks):
        assert ahead.fewest <= len(launcher.trained) - done <= ahead.most
