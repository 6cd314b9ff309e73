"""Which runs a ladder makes. Most tests write scripted scores instead of training."""

import json
import math
import random
import shlex
from dataclasses import replace

import pytest

from attnlab.analysis.compare.discover import compare
from attnlab.analysis.page.section import make_section
from attnlab.analysis.records.collect import collect
from attnlab.analysis.tables.advice import commands
from attnlab.analysis.tables.tables import csv_rows
from attnlab.errors import UserError
from attnlab.job import flops
from attnlab.job.execute import execute
from attnlab.job.plan import Planner
from attnlab.launch.sweep import run_sweep
from attnlab.runs.composer import Composer
from attnlab.sweeps.matching import match as real_match
from fake_runs import write_json
from launch.test_adaptive import Launcher
from tiny import SMALL_DATA, TINY, record, trainer

PE, LADDER = "model.pe=sin,rope", "sweep.ladder=train.max_steps"
STEPS = "train.max_steps=1600"

pytestmark = pytest.mark.usefixtures("here")


def bleu(config):
    """`rope` is better on every rung. The best rate halves from the lowest rung to the middle one."""
    steps = config.train.max_steps or 1000
    noise = random.Random(f"{config.model.pe}{steps}{config.seed}").gauss(0, 0.05)
    distance = abs(math.log2(config.optimizer.lr / (0.004 if steps <= 100 else 0.002)))
    return 10 + 3 * math.log(steps) + 3 * (config.model.pe == "rope") - 2 * distance + noise


def sweep(*arguments, **options):
    return launch(Launcher(**{"score": bleu} | options), *arguments)


def launch(launcher, *arguments):
    composer = Composer()
    run_sweep(composer, composer.prepare([*SMALL_DATA, "optimizer.lr=0.001", "device=cpu", *arguments]), launcher)
    return launcher


def again(command):
    return sweep(*(word for word in shlex.split(command)[2:] if word != "-m"))


def tables(outputs="outputs"):
    return [table for table in compare(collect([outputs])) if table.kind == "sweep"]


def ladder(outputs="outputs"):
    return next(table for table in tables(outputs) if table.ladder)


def in_order(launcher):
    return [job.config for job in sorted(launcher.trained, key=lambda job: job.rank)]


@pytest.mark.slow
def test_the_printed_ladder_adds_two_lower_rungs_to_the_plain_sweep():
    sweep(PE, STEPS, "optimizer.warmup=50", "seed=0,1,2")
    added = again(make_section(tables()[0], with_plots=False).ladder_command)
    budgets = [(config.train.max_steps, config.optimizer.warmup) for config in in_order(added)]
    assert budgets == [(100, 25)] * 6 + [(400, 50)] * 6
    assert [line["train.max_steps"] for line in csv_rows(ladder())] == [100, 100, 400, 400, 1600, 1600]

    (command,) = commands(ladder())
    assert "train.max_steps=1600 " in command and not again(command).trained
    assert len(tables()) == 2


@pytest.mark.slow
def test_tuning_starts_from_the_rung_below_and_a_stop_changes_nothing(here):
    arguments = PE, STEPS, LADDER, "seed=auto", "sweep.tune=optimizer.lr"
    whole = sweep(*arguments)
    rows = [row for row in ladder().rows if row.labels["model.pe"] == "rope"]
    assert [row.search.tried for row in rows] == [
        (0.001, 0.002, 0.004, 0.008),
        (0.001, 0.002, 0.004),
        (0.001, 0.002, 0.004),
    ]
    assert [row.adjusted["optimizer.lr"] for row in rows] == [0.004, 0.002, 0.002]
    for done, ahead in enumerate(whole.outlooks):
        assert ahead.fewest <= len(whole.trained) - done <= ahead.most
    assert not sweep(PE, STEPS, "seed=auto", "sweep.tune=optimizer.lr").trained

    with pytest.raises(KeyboardInterrupt):
        sweep(*arguments, "output_dir=other", order=1, stop_after=17)
    assert {row.climb.trend for row in ladder("other").rows if row.climb} == {"unclear"}
    sweep(*arguments, "output_dir=other", order=2)
    assert {run.name for run in here.glob("other/runs/*")} == {job.folder.name for job in whole.trained}


class CountingLauncher(Launcher):
    """Its runs have FLOPs, which are simply their steps."""

    def write(self, job):
        status = super().write(job)
        write_json(job.folder / "run.json", record(job.folder) | {"train_flops": job.config.train.max_steps})
        return status


def test_the_live_view_has_speedups_before_the_top_rung_ends():
    def lowest_first(work):
        launcher = CountingLauncher(score=bleu)
        for job in sorted(work.jobs, key=lambda job: job.rank)[:4]:
            launcher.write(job)
            work.more([job], {})
        seen.extend(name for name, _, so_far in work.outlook().rows if "speed-up" in so_far)
        raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        launch(lowest_first, PE, STEPS, LADDER, "seed=0")
    assert seen == ["model.pe=rope train.max_steps=100", "model.pe=rope train.max_steps=400"]


@pytest.mark.slow
def test_a_time_limit_leaves_the_higher_rungs_for_later(capsys):
    def until_the_limit(work):
        launcher = Launcher(score=bleu)
        return launcher(replace(work, jobs=sorted(work.jobs, key=lambda job: job.rank)[:4], deadline=None))

    arguments = PE, STEPS, LADDER, "seed=0"
    launch(until_the_limit, *arguments, "sweep.minutes=1e-9")
    printed = capsys.readouterr().out
    assert "the trend is not known yet" in printed and "Repeat the command to continue" in printed
    assert [config.train.max_steps for config in in_order(sweep(*arguments))] == [1600, 1600]


def test_all_rows_of_a_rung_read_as_much_text_as_its_baseline():
    keys = "data=pydoc", "data.max_length=16", "train.batch_size=4", "model.size=4", "train.tokens_per_parameter=2"
    launcher = sweep("model.d_model=96,192", *keys, "sweep.ladder=model.size", "seed=0")
    found = {(config.model.layers, config.model.d_model): config.train.max_steps for config in in_order(launcher)}
    assert found == {(size, width): 2 * 12 * size * 96**2 // 64 for size in (2, 3, 4) for width in (96, 192)}


def test_swept_rungs_are_put_in_order_within_another_axis():
    launcher = sweep("train.max_steps=90,30,60", PE, "model.heads=2,4", LADDER, "seed=0")
    assert [config.train.max_steps for config in in_order(launcher)] == [30] * 4 + [60] * 4 + [90] * 4
    assert [config.optimizer.warmup for config in in_order(launcher)][::4] == [7, 15, 100]
    climbs = [row.labels for row in ladder().rows if row.climb]
    assert climbs == [{"train.max_steps": 90, "model.pe": "rope", "model.heads": heads} for heads in (2, 4)]


@pytest.mark.slow
def test_a_ladder_over_epochs_keeps_the_epochs_on_its_top_rung_and_says_its_cost(capsys):
    arguments = PE, "train.epochs=8", "train.batch_size=20", "sweep.ladder=train.epochs", "seed=0"
    sweep(*arguments, "dry_run=true")
    printed = capsys.readouterr().out
    assert "train.max_steps=5: 5 steps" in printed and "0.5 passes over the corpus" in printed
    assert "costs 1.31 times its top rung" in printed
    lengths = [(config.train.max_steps, config.train.epochs) for config in in_order(sweep(*arguments))]
    assert lengths[::2] == [(5, None), (20, None), (None, 8)]
    assert not again(*commands(ladder())).trained


@pytest.mark.slow
def test_a_study_may_have_a_ladder_unless_a_variant_sets_its_key(here):
    (here / "conf" / "study").mkdir(parents=True)
    variants = {"baseline": {}, "rope": {"model": {"pe": "rope"}}, "long": {"train": {"max_steps": 99}}}
    study = {"study": {"seeds": [0], "variants": variants}, "sweep": {"ladder": "train.max_steps"}}
    (here / "conf" / "study" / "own.yaml").write_text(f"# @package _global_\n{json.dumps(study)}", encoding="utf-8")
    with pytest.raises(UserError, match=r"cannot set train\.max_steps for variant=long"):
        sweep("study=own")
    launcher = sweep("study=own", "variant=baseline,rope")
    assert len(launcher.trained) == 6 and all("sweep.ladder=null" in job.overrides for job in launcher.trained)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"train.max_steps=20,40,80 {LADDER}", "not compared with each other"),
        (f"{PE} train.max_steps=20,40 {LADDER}", "at least three rungs"),
        (f"{PE} {LADDER} sweep.tune=train.max_steps", "would change the budget"),
        (f"{PE} model.size=4 sweep.ladder=model.size sweep.tune=model.d_ff", "would change the budget"),
        (f"{PE} model.d_ff=8,16,32 sweep.ladder=model.d_ff sweep.match=parameters", "not a key that sets the budget"),
        (f"{PE} train.epochs=1,2,4 sweep=ladder", "write sweep.ladder=train.epochs"),
        (f"{PE} sweep.ladder=model.size", "needs the value for its top rung"),
        (f"{PE} sweep.ladder=model.layers", "no default rungs"),
        (f"{PE} train.max_steps=10 {LADDER}", "Set it to 16 or more"),
    ],
)
def test_what_cannot_be_a_ladder_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        sweep(*arguments.split())


@pytest.mark.slow
def test_matching_leaves_the_width_of_each_rung_alone():
    arguments = "model.activation=relu,swiglu", "model.d_model=16,32,48", "sweep.ladder=model.d_model", "seed=0"
    sweep(*arguments, "sweep.match=parameters")
    matched = [row for row in ladder().rows if row.labels["model.activation"] == "swiglu"]
    assert [(row.runs[0].config["model.d_model"], row.match.key) for row in matched] == [
        (width, "model.d_ff") for width in (16, 32, 48)
    ]


@pytest.mark.slow
def test_a_row_whose_top_rung_cannot_be_matched_is_left_out_on_all_rungs(monkeypatch):
    def match(kind, job, *others):
        found = real_match(kind, job, *others)
        is_refused = job.config.model.pe == "rope" and job.config.train.max_steps == 1600
        return replace(found, size=2 * found.target) if is_refused else found

    monkeypatch.setattr("attnlab.sweeps.rows.match", match)
    with pytest.raises(UserError, match="No width brings"):
        sweep(PE, STEPS, LADDER, "seed=0", "sweep.match=parameters")
    with pytest.raises(UserError, match="rows not matched"):
        sweep("model.pe=sin,rope,none", STEPS, LADDER, "seed=0", "sweep.match=parameters")
    assert [row.labels["model.pe"] for row in ladder().rows] == ["sin", "none"] * 3


LM = ["data=pydoc", "data.max_length=16", "train.batch_size=4", "model.d_ff=32"]


def flops_by_hand(vocabulary, width=16, length=16):
    """Per token: four projections, two feed-forward matrices, the scores and their mean, and the head."""
    return 3 * 2 * (4 * width**2 + 2 * width * 32 + 2 * length * width + width * vocabulary)


@pytest.mark.slow
def test_a_run_records_its_training_flops():
    composer = Composer()
    job = Planner().plan(composer.compose(composer.prepare([*TINY, *LM])))
    execute(job)
    found = record(job.folder)
    assert found["train_flops"] == 6 * 4 * 16 * flops_by_hand(found["data"]["vocab_size"])


@pytest.mark.slow
def test_r_drop_makes_two_passes():
    doubled = trainer(*LM, "model.dropout=0.1", "train.r_drop=1")
    per_token = flops.training_flops_per_token(doubled.task, doubled.splits["train"])
    assert per_token == 2 * flops_by_hand(doubled.task.tokenizer.size)
