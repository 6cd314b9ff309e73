"""Each printed command is expanded and composed as the launcher does it, and must give exactly the runs it claims."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import attnlab
from attnlab.analysis.compare.discover import compare, of_one_sweep
from attnlab.analysis.records.collect import collect
from attnlab.analysis.records.filters import select
from attnlab.analysis.tables.advice import advice, commands, to_repeat
from attnlab.analysis.tables.commands import run_commands
from attnlab.config import compose
from attnlab.config.compose import check_effects
from attnlab.config.setting import as_dict, flatten, settings
from attnlab.job.plan import Planner
from attnlab.launch.sweep import run_sweep
from attnlab.messages import invocation
from attnlab.report.commands import script
from attnlab.report.experiments import experiments_of
from attnlab.report.wording import words_in
from attnlab.runs.composer import Composer
from attnlab.source.snapshot import code_files
from attnlab.sweeps.cells import compose_cell
from attnlab.sweeps.grid import expand
from fake_runs import write_json
from tiny import ROOT, TINY

pytestmark = pytest.mark.slow
PE = {"model.pe": ["sin", "rel"]}


def identity(values, keys):
    return frozenset((each.key, values.get(each.key, each.default)) for each in keys)


def planned(*lines):
    """The settings and the seed of each run. For seed=auto, those of the first seed."""
    composer, runs = Composer(), []
    for line in lines:
        arguments = [each for each in shlex.split(line.removeprefix(invocation("train"))) if each != "-m"]
        grid = expand(composer, composer.prepare(arguments))
        cells = [compose_cell(composer, grid, cell) for cell in grid.cells()]
        check_effects(cells)
        runs += [each.config for each in cells]
    return {identity(flatten(as_dict(config)), deciding(config)) for config in runs}


def deciding(config):
    return [
        each for each in settings(config) if each.key == "seed" or (each.rule.identity and "precision" not in each.key)
    ]


def claimed(runs):
    keys = deciding(compose.RunConfig())
    return {identity(run.config, keys) for run in runs}


def said(comparison):
    return " ".join(each.say() for each in advice(comparison).sentences)


def test_the_commands_of_an_old_study_whose_recipe_and_code_have_changed():
    (length,) = of_one_sweep(ROOT / "tests" / "fixtures" / "format_1_study" / "sweeps" / "length-8b13")
    assert "train.eval_every=null" in commands(length)[0] and planned(*commands(length)) == claimed(length.runs)
    assert planned(*run_commands(length.rows[0].runs)) == claimed(length.rows[0].runs)
    assert planned(*advice(length).commands) == claimed(run for run in length.runs if run.seed == 0)
    assert "code has changed" in said(length) and "cannot reuse the 21 finished runs" in said(length)


@pytest.fixture
def record_sweep(outputs, monkeypatch):
    """Writes the records of a command as the launcher does, but with made-up scores."""

    def execute(work):
        for job in work.jobs:
            folder = outputs.run(30.0 + job.config.seed, job.config.seed)
            record = json.loads((folder / "run.json").read_bytes())
            shutil.rmtree(folder)
            record |= {"id": job.folder.name, "group": job.identity.group, "settings": job.identity.settings}
            record |= {"config": as_dict(job.config), "overrides": job.overrides, "code": job.identity.code.record}
            write_json(job.folder / "run.json", record)
        return {}

    def record(*arguments):
        composer = Composer()
        run_sweep(composer, composer.prepare([*arguments, "device=cpu", "data.limit_train=50"]), execute)

    monkeypatch.setattr("attnlab.launch.sweep._summarise", lambda *_: 0)
    monkeypatch.setattr("attnlab.sweeps.state.clear_the_way", lambda job: job)
    return record


def test_rows_that_fill_no_grid_or_have_other_seeds(record_sweep, comparisons):
    record_sweep("model.pe=sin,rel", "model.heads=2,4", "model.rel_clip=4", "seed=0")
    record_sweep("model.pe=rel", "model.heads=2,8", "model.rel_clip=4", "seed=0,1")
    (found,) = comparisons()
    assert len(found.runs) == 7 and planned(*commands(found)) == claimed(found.runs)
    assert "has changed" not in said(found)


def test_a_study_whose_file_was_edited(record_sweep, comparisons, tmp_path, monkeypatch):
    conf = shutil.copytree(compose.CONF, tmp_path / "conf")
    monkeypatch.setattr(compose, "CONF", conf)
    study = "# @package _global_\ntrain: {max_steps: %d}\nstudy:\n  variants: {small: {model: {d_ff: 8}}, %s}\n"
    (conf / "study" / "mine.yaml").write_text(study % (5, "large: {model: {d_ff: 64}}"), encoding="utf-8")
    record_sweep("study=mine", "seed=0,1")
    (conf / "study" / "mine.yaml").write_text(study % (9, "large: {model: {d_ff: 96}}, new: {}"), encoding="utf-8")
    (found,) = comparisons()
    assert len(found.runs) == 4 and planned(*commands(found)) == claimed(found.runs)
    assert all(planned(*run_commands([run])) == claimed([run]) for run in found.runs)


def test_a_diverged_seed_of_the_baseline_is_replaced(outputs, comparisons):
    today = {"edits": {"code.files": code_files()}}
    outputs.sweep("pe", PE, {"sin": [30, "diverged", 31], "rel": [35, 36, 37]}, run=today)
    (command,) = advice(comparisons()[0]).commands
    assert command.endswith("-m model.pe=sin,rel seed=0,1,2,3") and said(comparisons()[0]).startswith("A verdict needs")
    outputs.sweep("pe", PE, {"sin": [32], "rel": [38]}, seeds=[3], run=today)
    assert comparisons()[0].rows[1].verdict == "better" and advice(comparisons()[0]) is None


def test_a_baseline_that_always_diverges_gets_no_more_seeds(outputs, comparisons):
    outputs.sweep("pe", PE, {"sin": ["diverged"] * 3, "rel": [35, 36, 37]})
    assert "--baseline model.pe=rel." in said(comparisons()[0])
    assert advice(comparisons()[0]).commands[0].endswith("model.pe=sin,rel sweep.tune=optimizer.lr seed=auto")


def obstacles(comparison):
    return " ".join(sentence.say() for sentence in to_repeat(comparison).sentences)


def in_report(comparisons):
    words = words_in("en")
    return script(experiments_of(comparisons, words, False), [], words).text.splitlines()


def planned_ids(*lines):
    """Unlike `planned`, this sees the code, the text and the earlier models."""
    composer, ids = Composer(), set()
    for line in lines:
        arguments = [word for word in shlex.split(line.removeprefix(invocation("train"))) if word != "-m"]
        grid = expand(composer, composer.prepare(arguments))
        ids |= {Planner().plan(compose_cell(composer, grid, cell)).folder.name for cell in grid.cells()}
    return ids


def test_a_published_run_without_its_files_says_that_the_code_has_changed():
    (recall,) = of_one_sweep(ROOT / "results" / "published" / "records" / "sweeps" / "recall")
    assert "files" not in recall.runs[0].record["code"] and "these commands train new runs" in obstacles(recall)


def test_versions_of_a_plugin_and_a_second_file(record_sweep, comparisons):
    plugin, other = (Path(shutil.copy(ROOT / "examples" / name, name)) for name in ("looped.py", "denseformer.py"))
    first = plugin.read_text(encoding="utf-8")
    record_sweep(f"plugins={plugin}", "model.stack=plain,looped", "seed=0")
    record_sweep(f"plugins={other}", "model.stack=plain,dense", "seed=0")
    (found,) = comparisons()
    assert not obstacles(found) and planned_ids(*to_repeat(found).commands) == {run.id for run in found.runs}
    assert len(planned_ids(*advice(found).commands) - {run.id for run in found.runs}) == 6

    plugin.write_text(first.replace("return x", "return -x"), encoding="utf-8")
    assert "looped.py is missing here or has changed" in said(comparisons()[0])
    record_sweep(f"plugins={plugin}", "model.stack=plain,looped", "seed=0")
    (versions,) = comparisons("code")
    old, new = (row.runs[0] for row in versions.rows)
    assert planned_ids(*to_repeat(versions).commands) == {new.id}
    assert old.id in obstacles(versions) and new.id not in obstacles(versions)
    plugin.write_text(first, encoding="utf-8")
    assert planned_ids(*to_repeat(versions).commands) == {old.id} and new.id in obstacles(versions)


def test_a_recipe_that_changed_under_a_plugins_run(record_sweep, comparisons, outputs):
    record_sweep(f"plugins={ROOT / 'examples' / 'looped.py'}", "model.stack=plain,looped", "seed=0")
    for path in outputs.root.glob("runs/*/run.json"):
        record = json.loads(path.read_bytes())
        record["config"]["train"]["max_steps"] = 77
        write_json(path, record)
    Composer().load_plugins([])
    (command,) = commands(comparisons()[0])
    assert "train.max_steps=77" in command and not obstacles(comparisons()[0])


def test_the_run_that_others_start_from_comes_first(outputs, comparisons):
    parent = attnlab.train(TINY).folder
    children = [attnlab.train([*TINY, f"init_from={parent.name}", f"optimizer.lr={lr}"]) for lr in (0.01, 0.02)]
    (found,) = (table for table in comparisons("singles") if table.compared == "optimizer.lr")
    reported = [line for line in in_report([found]) if line.startswith(invocation("train"))]
    for first, *others in (to_repeat(found).commands, reported):
        assert planned_ids(first) == {parent.name} and planned_ids(*others) == {run.folder.name for run in children}
    assert obstacles(found).startswith(f"init_from names the run {parent.name}, which must be trained first")
    shutil.rmtree(parent)
    assert "Train it or copy it first" in obstacles(comparisons("singles")[0])


def test_a_report_gives_an_old_commit_no_key_that_came_later(record_sweep, outputs, comparisons):
    record_sweep("model.pe=sin,rel", "seed=0")
    for path in outputs.root.glob("runs/*/run.json"):
        record = json.loads(path.read_bytes())
        record["environment"]["commit"] = "abc123"
        del record["config"]["data"]["tokenizer"]
        write_json(path, record)
    lines = in_report(comparisons())
    assert "data.tokenizer=" in commands(comparisons()[0])[0]
    assert "git checkout abc123" in lines and "data.tokenizer=" not in "".join(lines)


def test_seeds_that_where_hides_are_not_asked_for():
    folder = ROOT / "results" / "published" / "records"
    runs = [folder / "sweeps" / "recall", *folder.glob("runs/recall-*")]
    found = compare(select(collect(runs), "seed=0,1,2"))[0]
    assert advice(found) is None and "repeats the whole sweep" in obstacles(found)
