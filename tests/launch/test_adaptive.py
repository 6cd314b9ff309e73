"""seed=auto, sweep.tune and sweep.match, with a launcher that writes scripted scores instead of training."""

import json
import math
import random
import shlex
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

import attnlab
from attnlab.analysis.compare.discover import compare
from attnlab.analysis.records.collect import collect
from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.findings import findings
from attnlab.analysis.tables.notes import notes
from attnlab.analysis.tables.tables import csv_rows
from attnlab.cli import run
from attnlab.config.setting import as_dict
from attnlab.job.isolation import count_flops
from attnlab.job.plan import Planner
from attnlab.launch.job_queue import JobQueue
from attnlab.launch.sweep import run_sweep
from attnlab.runs.composer import Composer
from attnlab.runs.origin import find_run
from fake_runs import FakeOutputs, write_json
from tiny import SMALL_DATA, records

PE = "model.pe=sin,rope,none"


def bleu(config):
    """`none` is far worse, `rope` is as good as `sin`, and `rel` is noisy. `none` likes four times the rate."""
    pe, noise = config.model.pe, random.Random(f"{config.model.pe}{config.seed}").gauss(0, 1)
    distance = abs(math.log2(config.optimizer.lr / (0.004 if pe == "none" else 0.001)))
    return 30 + config.seed % 3 - 10 * (pe == "none") - 3 * distance + noise * (5 if pe == "rel" else 0.3)


class Launcher:
    def __init__(self, score=bleu, order=0, stop_after=None):
        self.score, self.random, self.stop_after = score, random.Random(order), stop_after
        self.trained, self.outlooks = [], []

    def __call__(self, work):
        waiting, failures = [job for job in work.jobs if not job.is_done], {}
        while waiting and not work.is_late:
            if len(self.trained) == self.stop_after:
                raise KeyboardInterrupt
            self.outlooks += [work.outlook()] if work.outlook else []
            job = waiting.pop(self.random.randrange(len(waiting)))
            self.trained.append(job)
            if self.write(job) == "failed":
                failures[job.folder.name] = "It crashed."
            waiting += work.more([job], failures) if work.more else []
        return failures

    def write(self, job):
        score = self.score(job.config)
        made = FakeOutputs("scratch").run(**{"status" if isinstance(score, str) else "score": score})
        record = json.loads((made / "run.json").read_bytes())
        record |= {"id": job.folder.name, "config": as_dict(job.config), "code": job.identity.code.record}
        record["started"] = datetime.now(UTC).isoformat()
        write_json(job.folder / "run.json", record | {"group": job.identity.group, "settings": job.identity.settings})
        return record["status"]


def sweep(*arguments, **options):
    launcher, composer = Launcher(**options), Composer()
    run_sweep(composer, composer.prepare([*SMALL_DATA, "optimizer.lr=0.001", "device=cpu", *arguments]), launcher)
    return launcher


def table(outputs="outputs", **options):
    found = [each for each in compare(collect([outputs]), **options) if each.kind == "sweep"]
    (adaptive,) = [each for each in found if each.sweep.is_adaptive]
    return adaptive


def verdicts(comparison):
    return [(row.verdict, row.n) for row in comparison.rows]


def said(comparison):
    return " ".join(each.say() for each in notes(comparison))


def with_outcome(outcome, when):
    return lambda config: outcome if when(config) else bleu(config)


pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.slow
def test_rows_are_tuned_and_stop_when_settled(capsys):
    launcher = sweep(PE, "seed=auto", "sweep.tune=optimizer.lr")
    found = table()
    base, rope, none = found.rows
    assert [row.verdict for row in found.rows] == ["baseline", "equivalent", "worse"]
    assert none.n == 3 < rope.n == base.n
    assert [line["optimizer.lr"] for line in csv_rows(found)] == [0.001, 0.001, 0.004]
    assert len(launcher.trained) == 3 + 3 + 4 + base.n + rope.n + none.n
    printed = capsys.readouterr().out
    assert "pe=none is worse than pe=sin" in printed and "3 seeds. It ran with optimizer.lr=0.004." in printed
    for done, ahead in enumerate(launcher.outlooks):
        assert ahead.fewest <= len(launcher.trained) - done <= ahead.most
    assert {stage.split()[0] for each in launcher.outlooks for _, stage, _ in each.rows} >= {"tuning,", "seed"}

    (board,) = [each for each in compare(collect(["outputs"])) if each.kind != "sweep"]
    assert sorted(row.n for row in board.rows) == sorted(row.n for row in found.rows)  # no tuning run counts
    assert not sweep(*shlex.split(found.sweep.record["command"])[3:]).trained


def test_listed_seeds_are_one_round_that_ends_with_its_table(capsys):
    launcher = sweep("model.pe=sin,none", "seed=4,2,9")
    assert sorted((ahead.fewest, ahead.most) for ahead in launcher.outlooks) == [(left, left) for left in range(1, 7)]
    assert "pe=none is worse than pe=sin" in capsys.readouterr().out
    assert find_run("latest").name.startswith("grammar-enc_dec-none-s9-")


@pytest.mark.parametrize("damage", ['{"format": 1, "na', '{"format": 1}', "[]"])
def test_a_damaged_record_is_replaced_when_the_command_is_repeated(here, damage):
    sweep("model.pe=sin,none")
    (path,) = here.glob("outputs/sweeps/*/sweep.json")
    path.write_text(damage, encoding="utf-8")
    assert not sweep("model.pe=sin,none").trained
    found = collect(["outputs"])
    assert (found.damaged, [each.name for each in found.sweeps]) == ([], [path.parent.name])
    assert [kept.read_text(encoding="utf-8") for kept in here.glob("outputs/replaced/*/sweep.json")] == [damage]


def test_a_record_of_a_newer_format_is_left_alone(here):
    sweep("model.pe=sin,none")
    (path,) = here.glob("outputs/sweeps/*/sweep.json")
    write_json(path, {"format": 99})
    sweep("model.pe=sin,none")
    assert json.loads(path.read_bytes()) == {"format": 99}


@pytest.mark.slow
def test_neither_order_nor_stops_change_the_runs_or_the_verdicts():
    arguments = f"{PE},rel", "seed=auto", "sweep.tune=optimizer.lr"
    sweep(*arguments, "output_dir=straight")
    with pytest.raises(KeyboardInterrupt):
        sweep(*arguments, order=1, stop_after=17)
    sweep(*arguments, order=3)
    assert [each["id"] for each in records("outputs")] == [each["id"] for each in records("straight")]
    assert csv_rows(table()) == csv_rows(table("straight"))


@pytest.mark.slow
def test_the_report_gives_the_verdicts_and_describes_the_rounds():
    sweep(PE, "seed=auto")
    assert run("report", ["--no-pdf"]) == 0
    text = "".join(path.read_text(encoding="utf-8") for path in Path("results/report-en").rglob("*.tex"))
    assert "is equivalent to" in text and "the paired $t$-test" in text and "Welch" not in text
    assert [*Path("results/report-en/figures").glob("*-differences.pdf")]


@pytest.mark.slow
def test_a_plain_sweeps_runs_are_reused_and_only_those_of_the_rounds_count():
    sweep("model.pe=sin,none", "seed=range(6)")
    assert not sweep("model.pe=sin,none", "seed=auto").trained
    assert verdicts(table()) == [("baseline", 3), ("worse", 3)]


@pytest.mark.slow
def test_a_dry_run_gives_the_fewest_and_the_most_runs(messages):
    assert not sweep(PE, "seed=auto", "sweep.tune=optimizer.lr", "dry_run=true").trained
    assert (
        f"at least {3 * (3 + 3)} and at most {3 * (7 + 7 + 10)}" in messages.text
        and not Path("outputs/sweeps").exists()
    )


@pytest.mark.slow
def test_an_open_row_is_unclear_and_its_command_goes_on():
    first = sweep("model.pe=sin,rel", "seed=auto", "sweep.max_seeds=6")
    assert verdicts(table()) == [("baseline", 5), ("unclear", 5)] and table().rows[1].judgement.interval
    (command,) = advice(table()).commands
    assert len(first.trained) == len(sweep(*shlex.split(command)[3:]).trained) == 10
    assert "sweep.max_seeds=20" in advice(table()).commands[0]


def test_time_that_ends_in_mid_round_gives_no_verdict_from_part_of_it(monkeypatch, capsys):
    clock = [0]

    def slow(config):
        clock[0] += 60
        return bleu(config)

    monkeypatch.setattr(time, "time", lambda: clock[0])
    sweep("model.pe=sin,rel", "seed=auto", "sweep.minutes=8.5", score=slow)
    row = table().rows[1]
    assert (row.verdict, len(row.judgement.differences), row.judgement.p_adjusted) == ("unclear", 4, None)
    assert row.judgement.interval
    assert "its round of seeds is not complete" in findings(table())[-1].say()
    assert "9 finished, 1 left for later" in capsys.readouterr().out
    assert advice(table()).commands[0].endswith("sweep.minutes=8.5 seed=auto")


@pytest.mark.slow
def test_a_row_for_which_every_value_diverges():
    diverges = with_outcome("diverged", lambda config: config.model.pe == "rope")
    sweep(PE, "seed=auto", "sweep.tune=optimizer.lr", score=diverges)
    assert verdicts(table()) == [("baseline", 3), ("diverged", 0), ("worse", 3)]
    assert len(table().rows[1].trials) == 7 and "every value of optimizer.lr diverged for pe=rope" in said(table())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pe", "seeds", "expected"),
    [
        ("none", [1], [("diverged", 2)]),
        ("sin", [1], [("baseline diverged", 5)]),  # two pairs cannot be tested, so it takes another round
        ("sin", range(10), [("too few seeds", 3)]),
    ],
)
def test_seeds_that_diverge(pe, seeds, expected):
    diverges = with_outcome("diverged", lambda config: config.model.pe == pe and config.seed in seeds)
    sweep("model.pe=sin,none", "seed=auto", score=diverges)
    assert verdicts(table())[1:] == expected
    assert ("The baseline pe=sin diverged" in said(table())) == (pe == "sin")


@pytest.mark.parametrize(("pe", "seed"), [("sin", 1), ("rope", 1), ("rope", 1000)])
@pytest.mark.slow
def test_a_failed_run_stops_its_row_until_the_command_is_repeated(pe, seed):
    arguments = PE, "seed=auto", *["sweep.tune=optimizer.lr"] * (seed == 1000)
    with pytest.raises(attnlab.UserError, match="incomplete"):
        sweep(*arguments, score=with_outcome("failed", lambda config: (config.model.pe, config.seed) == (pe, seed)))
    own = "failed" if seed == 1000 else "too few seeds"
    assert [row.verdict for row in table().rows[1:]] == [own, "too few seeds" if pe == "sin" else "worse"]
    assert advice(table()).commands
    sweep(*arguments)
    assert [row.verdict for row in table().rows] == ["baseline", "equivalent", "worse"]


@pytest.mark.slow
def test_differences_without_variance(capsys):
    sweep(PE, "seed=auto", score=lambda config: 20.0 if config.model.pe == "none" else 30.0)
    assert verdicts(table()) == [("baseline", 10), ("equivalent", 7), ("worse", 10)]
    assert "-10.00 BLEU on test, with every seed" in capsys.readouterr().out and "sign test" in said(table())


@pytest.mark.slow
def test_a_row_equal_to_the_baseline_costs_nothing():
    launcher = sweep("ablation=baseline,no_dropout,no_pe", "seed=auto")  # this corpus has no dropout
    assert verdicts(table()) == [("baseline", 3), ("same as baseline", 3), ("worse", 3)] and len(launcher.trained) == 6


@pytest.mark.slow
def test_each_value_of_a_second_axis_has_its_own_baseline():
    sweep("model.pe=sin,none", "model.layers=1,2", "seed=auto")
    pairs = [(row.name, row.baseline.name) for row in table().rows if row.verdict == "worse"]
    assert pairs == [(f"pe=none, layers={layers}", f"pe=sin, layers={layers}") for layers in (1, 2)]


@pytest.mark.slow
def test_a_study_may_ask_for_all_this_and_its_runs_repeat_alone(here):
    (here / "conf" / "study").mkdir(parents=True)
    (here / "conf" / "study" / "mine.yaml").write_text(
        "# @package _global_\nsweep: {tune: optimizer.lr}\n"
        "study: {seeds: auto, grid: {model.pe: [none, sin]}, baseline: {model.pe: sin}}\n"
    )
    from attnlab.config.compose import loader_for

    launcher = Launcher()
    run_sweep(Composer(loader_for(str(here / "conf"))), ["study=mine", "optimizer.lr=0.001", *SMALL_DATA], launcher)
    assert verdicts(table()) == [("worse", 3), ("baseline", 3)]
    again, own = Launcher(), [each for each in launcher.trained[-1].overrides if not each.startswith("--")]
    run_sweep(Composer(loader_for(str(here / "conf"))), own, again)
    assert not again.trained and not again.outlooks


def test_a_metric_without_a_margin_settles_no_row_as_equivalent():
    sweep("model.pe=sin,rope", "seed=auto", "sweep.margin=5")
    assert verdicts(table())[1] == ("equivalent", 3)
    for path in Path("outputs/runs").glob("*/run.json"):
        record = json.loads(path.read_bytes())
        for scores in record["metrics"].values():
            scores["novel"] = scores["bleu"]
        write_json(path, record)
    other = table(metric="novel")
    assert other.rows[1].verdict == "unclear" and "novel has no default margin" in said(other) and not advice(other)


@pytest.mark.slow
def test_a_tuned_key_that_does_not_apply_to_a_row_and_listed_seeds(messages):
    launcher = sweep("model.pe=sin,rope", "seed=0", "sweep.tune=model.rope_base")
    assert "model.rope_base is not tuned for model.pe=sin: it applies only to" in messages.text
    assert [job.config.seed for job in launcher.trained if job.config.model.pe == "sin"] == [0]
    assert "not tuned for pe=sin" in said(table()) and "Warning: for pe=rope, the best" in said(table())
    sweep("model.pe=sin,rope", "seed=1,2", "sweep.tune=model.rope_base")
    assert [row.n for row in table().rows] == [3, 3] and "Welch" in said(table())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("seed=auto", "needs a baseline and at least one"),
        ("ablation=baseline,no_dropout seed=auto", "needs a baseline and at least one"),
        ("sweep.match=parameters", "needs a baseline and at least one"),
        (f"{PE} seed=auto,3", "seed=auto alone"),
        (f"{PE} sweep.margin=1", "applies only to seed=auto"),
        (f"{PE} seed=auto sweep.margin=1,2", "cannot be swept"),
        (f"{PE} seed=auto sweep.max_seeds=2", "at least 3"),
        (f"{PE} sweep.match=size", "Valid: parameters, flops"),
        (f"{PE} model.d_ff=64,128 sweep.tune=model.d_ff", "also swept"),
        (f"{PE} sweep.tune=model.d_ff sweep.match=parameters", "sweep.match may change"),
        (f"{PE} sweep.tune=model.layers sweep.match=parameters", "could change a row's size"),
        (f"{PE} sweep.tune=optimizer.rl", "Did you mean optimizer.lr"),
        (f"{PE} sweep.tune=threads", "not a setting that can be tuned"),
        (f"{PE} sweep.tune=model.norm", "only a positive number"),
        (f"{PE} sweep.tune=model.dropout", "its value is 0.0"),
        (f"{PE} sweep.tune=model.window", "applies only to"),
        (f"{PE} sweep.tune=optimizer.lr seed=1000", "cannot use them"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(arguments, message):
    with pytest.raises(attnlab.UserError, match=message):
        sweep(*arguments.split())
    assert not Path("outputs/runs").exists()


@pytest.mark.parametrize("argument", ["seed=auto", "sweep.tune=optimizer.lr"])
def test_a_single_run_points_to_sweeps(argument, capsys):
    assert run("train", [argument]) == 1 and "Add -m" in capsys.readouterr().err


def planned(*overrides):
    return Planner().plan(Composer().compose([*SMALL_DATA, "model=decoder", "device=cpu", *overrides]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("axis", "key"),
    [
        ("model.activation=relu,swiglu", "model.d_ff"),
        ("model.layers=2,4", "model.d_ff"),
        ("ablation=baseline,no_ffn", "model.d_model"),
        ("model.layers=2,8", "model.d_model"),  # no d_ff is small enough
    ],
)
def test_matched_models_have_the_baselines_parameters(axis, key, monkeypatch):
    from attnlab.training.setup import prepare_task

    jobs = sorted(sweep(axis, "sweep.match=parameters", "model.heads=1").trained, key=lambda job: job.name)
    models = [prepare_task(job.config, job.corpus)[0].build_model() for job in jobs]
    first, second = (sum(each.numel() for each in model.parameters()) for model in models)
    assert abs(second / first - 1) <= 0.02 and list(table().rows[1].adjusted) == [key]
    monkeypatch.setattr("attnlab.sweeps.matching.worker_for", None)  # a repeated command builds no model
    assert not sweep(axis, "sweep.match=parameters", "model.heads=1").trained


@pytest.mark.slow
def test_a_row_that_no_width_can_match_is_not_trained(messages):
    narrow = ["model.d_model=32", "model.heads=32", "sweep.match=parameters"]
    with pytest.raises(attnlab.UserError, match="No width brings ablation=no_ffn"):
        sweep("ablation=baseline,no_ffn", *narrow)
    assert not Path("outputs/runs").exists()
    with pytest.raises(attnlab.UserError, match="rows not matched: 1"):
        sweep("ablation=baseline,no_ffn,no_pe", *narrow)
    assert [row.labels["ablation"] for row in table().rows] == ["baseline", "no_pe"]
    assert "No width brings ablation=no_ffn" in messages.text


@pytest.mark.slow
def test_flops_follow_the_formula_and_can_be_matched():
    from attnlab.training.setup import prepare_task

    job = planned()
    model, length = job.config.model, job.config.data.max_length
    vocabulary = prepare_task(job.config, job.corpus)[0].tokenizer.size
    layer = 4 * model.d_model**2 + 2 * length * model.d_model + 2 * model.d_model * model.d_ff
    expected = 2 * (model.layers * layer + model.d_model * vocabulary)
    assert count_flops(job.config, job.corpus) == pytest.approx(expected, rel=0.01)
    lstm = planned("model.architecture=lstm")
    assert count_flops(lstm.config, lstm.corpus) >= 2 * model.layers * 8 * model.d_model**2
    sweep("model.activation=relu,swiglu", "sweep.match=flops")
    assert table().rows[1].adjusted == {"model.d_ff": round(512 * 2 / 3)}


@pytest.mark.slow
@pytest.mark.parametrize("attention", ["window", "strided", "linear"])
def test_flops_are_those_of_the_fast_form(attention):
    jobs = [planned("data.max_length=128", f"model.attention={name}") for name in ("full", attention)]
    full, cheap = (count_flops(job.config, job.corpus) for job in jobs)
    model, length = jobs[1].config.model, 128
    distances = [query - key for query in range(length) for key in range(query + 1)]
    dense = 4 * length * model.d_model  # per token and layer
    needed = {
        "window": dense * sum(far < 16 for far in distances) / len(distances),
        "strided": dense * sum(far < 8 or far % 8 == 0 for far in distances) / len(distances),
        "linear": 4 * model.d_model * (model.key_width + 1),
    }
    assert full - cheap == pytest.approx(model.layers * (dense - needed[attention]), rel=0.001)


PLUGIN = """
import attnlab

@attnlab.register("model.pe", "mine", strength=1.0)
class Mine(attnlab.Positions):
    def bias(self, q, distance):
        return -{power} * self.config.strength * distance.abs()[None, None]
"""


@pytest.mark.slow
@pytest.mark.parametrize("seeds", ["seed=0,1,2", "seed=auto"])
def test_the_table_has_the_version_of_a_plugin_that_was_last_asked_for(here, seeds):
    def edit_and_sweep(power):
        (here / "mine.py").write_text(PLUGIN.format(power=power))
        gain = lambda config: bleu(config) + 20 * power * (config.model.pe == "mine")  # noqa: E731
        trained = sweep("plugins=mine.py", "model.pe=sin,mine", seeds, score=gain).trained
        tables = {each.kind: each for each in compare(collect(["outputs"]))}
        return len(trained), round(tables["sweep"].rows[1].difference / 20), tables

    assert edit_and_sweep(1)[:2] == (6, 1)
    assert edit_and_sweep(2)[:2] == (3 if seeds == "seed=0,1,2" else 3 + 2 * 3, 2)  # with its confirmation
    trained, power, tables = edit_and_sweep(1)
    assert (trained, power, verdicts(tables["sweep"])) == (0, 1, [("baseline", 3), ("better", 3)])
    assert "The plugin of pe=mine was edited" in said(tables["sweep"]) and "singles" not in tables
    assert [round((row.difference or 0) / 20) for row in tables["code"].rows] == [0, 1]
    assert (
        "plugins=" in tables["sweep"].sweep.record["command"] and "plugins" not in tables["sweep"].sweep.record["fixed"]
    )


@pytest.mark.slow
def test_each_version_of_a_plugin_keeps_its_tag(here):
    sweep("model.pe=sin", "seed=0", "tag=original")
    for power in (1, 2, 3):
        (here / "mine.py").write_text(PLUGIN.format(power=power))
        sweep("plugins=mine.py", "model.pe=sin,mine", "seed=0", f"tag=v{power}")
    (versions,) = [each for each in compare(collect(["outputs"])) if each.kind == "code"]
    assert [row.labels["code"] for row in versions.rows] == ["v1", "v2", "v3"]
    assert sorted(attnlab.results()["code"]) == ["original", "v1", "v2", "v3"]


def edited_sweep(here, power, seeds):
    """The number of runs that it trains, and the tables of code versions by whether they come from seed=auto."""
    (here / "mine.py").write_text(PLUGIN.format(power=power))
    gain = lambda config: bleu(config) + 20 * (config.model.pe == "mine")  # noqa: E731
    trained = sweep("plugins=mine.py", "model.pe=sin,mine", seeds, score=gain).trained
    tables = [each for each in compare(collect(["outputs"])) if each.kind == "code"]
    return len(trained), {bool(each.sweep.max_seeds): each for each in tables}


@pytest.mark.slow
def test_advice_on_versions_of_a_plugin_follows_an_edit_that_is_undone(here):
    edited_sweep(here, 1, "seed=0")
    advised = advice(edited_sweep(here, 2, "seed=0,1,2")[1][False])
    assert ([each.key for each in advised.sentences], advised.commands) == (["advice.restore"], [])
    (command,) = advice(edited_sweep(here, 1, "seed=0")[1][False]).commands
    assert edited_sweep(here, 1, command.split()[-1])[0] == 2


@pytest.mark.slow
def test_versions_from_automatic_seeds_get_more_seeds_in_a_table_of_their_own(here):
    edited_sweep(here, 1, "seed=auto")
    advised = advice(edited_sweep(here, 2, "seed=auto")[1][True])
    assert ([each.key for each in advised.sentences], advised.commands) == (["advice.list seeds"], [])
    seeds = f"seed={advised.sentences[0].values['seeds']}"
    edited_sweep(here, 2, seeds)
    tables = edited_sweep(here, 1, seeds)[1]
    assert [[row.n for row in tables[is_auto].rows] for is_auto in (True, False)] == [[3, 6], [10, 10]]


@pytest.mark.slow
@pytest.mark.parametrize("slots", [2, 12])
def test_no_slot_waits_for_another_rows_round_or_tuning(slots):
    """Each run takes one unit of time. `none` needs the most tuning, and `rel` the most seeds."""
    launcher, times = Launcher(), {}

    def in_step(work):
        queue, now = JobQueue(work.jobs), 0
        while queue:
            jobs = list(islice(iter(queue.take, None), slots))
            times.update({(job.config.model.pe, job.config.seed): now for job in jobs})
            launcher.trained += jobs
            list(map(launcher.write, jobs))
            queue.add(work.more(jobs, {}))
            now += 1
        return {}

    composer, keys = Composer(), [f"{PE},rel", "seed=auto", "sweep.tune=optimizer.lr", "optimizer.lr=0.001"]
    run_sweep(composer, composer.prepare([*SMALL_DATA, "device=cpu", *keys]), in_step)
    if slots == 12:  # seeds start beside the last tuning, and a row's rounds follow one another without a pause
        assert times["sin", 0] <= times["none", 1000] and times["rel", 9] == times["rel", 0] + 3
    else:
        assert max(times.values()) + 1 <= len(launcher.trained) / slots + 1
        assert times["none", 1000] <= times["sin", 1]  # tuning does not queue behind seeds
    sweep(*keys, "output_dir=one_by_one")
    assert csv_rows(table()) == csv_rows(table("one_by_one"))
