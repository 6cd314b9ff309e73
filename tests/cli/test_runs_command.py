"""`attnlab runs`, on synthetic and on stored output folders."""

import io
import json
import shutil
import sys
from pathlib import Path

import pandas
import pytest

import attnlab
from attnlab.cli import run
from attnlab.messages import ANSWER
from attnlab.runs.folder import inspect_run, lock_for, move_aside, split_stamp
from fake_runs import FakeOutputs
from tiny import ROOT, TINY, command, record, records

FIXTURES = ROOT / "tests" / "fixtures"
SCORES = {"sin": [30.0, 31.0, 32.0], "rel": [33.0, 34.0, 35.0], "none": [20.0, 21.0, "failed"]}


def answer(*arguments, status=0):
    assert run("runs", list(map(str, arguments))) == status, ANSWER
    return dict(ANSWER)


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and "locks" not in path.parts)
    return {path: path.read_bytes() for path in paths}


def ids(sweep):
    return next(facts["runs"] for facts in answer("list")["sweeps"] if facts["name"] == sweep)


@pytest.fixture
def fake(here):
    """Two sweeps that share the runs of `sin`."""
    outputs = FakeOutputs(here / "outputs")
    outputs.sweep("one", {"model.pe": ["sin", "rel"]}, SCORES)
    outputs.sweep("two", {"model.pe": ["sin", "none"]}, SCORES, fixed={"model.heads": 4})
    return outputs


@pytest.fixture
def stored(here):
    for name in ("format_1", "format_1_auto", "format_1_plugin", "format_1_stopped"):
        shutil.copytree(FIXTURES / name, "outputs", dirs_exist_ok=True)
    return here / "outputs"


def test_list_gives_state_score_and_size(fake, capsys):
    killed, training = (fake.run(seed=seed, status="running") for seed in (7, 8))
    cheat = fake.run(99.0, seed=9, edits={"check": {"future": ["It sees the future."]}})
    broken = fake.run(seed=10)
    (broken / "run.json").write_text("[1", encoding="utf-8")
    with lock_for(training):
        listed = answer("list")
    runs = {facts["id"]: facts for facts in listed["runs"]}
    states = [runs[folder.name]["state"] for folder in (killed, training, broken)]
    assert states == ["interrupted", "running", "unreadable"] and runs[cheat.name]["score"] is None
    assert all(facts["bytes"] == (fake.root / "runs" / id / "run.json").stat().st_size for id, facts in runs.items())
    sweeps = [(facts["name"], facts["state"], facts["lowest"], facts["highest"]) for facts in listed["sweeps"]]
    assert sweeps == [("one", "finished", 30, 35), ("two", "unfinished", 20, 32)]
    printed = capsys.readouterr().out
    assert "bleu 34.00" in printed and "99.00" not in printed


def test_list_says_what_each_run_is(fake, capsys):
    fake.run(seed=7, edits={"config.tag": "v2"})
    answer("list")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    endings = [line.partition(" kB ")[2] for line in lines if line.startswith("run-")]
    assert [endings.count(text) for text in ("one pe=rel", "two pe=none", "one +1 pe=sin", "tag v2")] == [3, 3, 3, 1]


def test_removing_a_run_names_its_sweeps_and_can_be_undone(fake, messages):
    before = files("outputs")
    shared = min(set(ids("one")) & set(ids("two")))
    (moved,) = answer("remove", shared)["removed"]
    assert "one, two" in messages.text and (fake.root / "replaced" / moved / "run.json").exists()
    assert attnlab.compare("one").table["n"].tolist() == [2, 3]
    answer("restore", shared)
    assert files("outputs") == before


@pytest.mark.parametrize("first", ["one", "two"])
def test_a_sweep_takes_only_its_own_runs_and_comes_back_whole(fake, first):
    before = files("outputs")
    whole = {name: ids(name) for name in ("one", "two")}
    assert len(answer("remove", "one")["removed"]) == 1 + 3 and ids("two") == whole["two"]
    assert len(answer("remove", "two")["removed"]) == 1 + 6
    answer("restore", first)
    assert ids(first) == whole[first]
    answer("restore", *whole.keys() - {first})
    assert files("outputs") == before


def test_nothing_moves_while_a_run_is_training(fake):
    idle, busy = ids("one")[:2]
    before = files("outputs")
    with lock_for(fake.root / "runs" / busy):
        for arguments in (["remove", idle, busy], ["remove", "one"], ["rename", "one", "new"]):
            assert "is training" in answer(*arguments, status=1)["error"]
    assert files("outputs") == before


def test_restore_never_overwrites_and_never_guesses(fake):
    older = fake.run(1.0, seed=5)
    moved = move_aside(older)
    fake.run(2.0, seed=5)
    assert "exists already" in answer("restore", older.name, status=1)["error"]
    answer("remove", older.name)
    assert "fits 2" in answer("restore", older.name, status=1)["error"]
    answer("restore", moved.name)
    assert record(older)["metrics"]["test"]["bleu"] == 1.0


def test_a_sweep_comes_back_with_its_own_copies_of_the_runs(here):
    outputs = FakeOutputs("outputs")
    for score in (1.0, 2.0):
        outputs.sweep("again", {"model.pe": ["sin", "rel"]}, {"sin": [score], "rel": [score]}, seeds=(0,))
        newest = answer("remove", "again")["removed"][0]
    for folder in (here / "outputs" / "replaced").iterdir():  # both were removed within one second
        if split_stamp(folder)[1] != split_stamp(here / newest)[1]:
            folder.rename(folder.with_name(f"{split_stamp(folder)[0]}-20200101-000000-0000"))
    answer("restore", newest)
    assert [record(folder)["metrics"]["test"]["bleu"] for folder in (here / "outputs" / "runs").iterdir()] == [2.0, 2.0]


@pytest.mark.parametrize("name", ["", ".", "..", "../..", "../../other/runs/ID", "other/runs/ID", "one/../..", "*"])
def test_no_name_reaches_outside_the_output_folder(fake, here, name):
    namesake = ids("one")[0]
    shutil.copytree(fake.root / "runs" / namesake, here / "other" / "runs" / namesake)
    name = name.replace("ID", namesake)
    before = files(here)
    for arguments in (["remove", name], ["restore", name], ["rename", name, "new"], ["rename", "one", name]):
        answer(*arguments, status=1)
    assert files(here) == before


@pytest.mark.parametrize("name", ["two", "TWO", "latest", "index.html", "con", "a.", "a b", "__a", "x" * 65])
def test_a_name_that_is_taken_or_unsafe_is_refused(fake, name):
    answer("rename", "one", name, status=1)
    answer("rename", ids("one")[0], name, status=1)


def test_stored_runs_and_sweeps_can_be_shown_renamed_removed_and_restored(stored):
    listed = answer("list")
    assert [facts["state"] for facts in listed["runs"]].count("finished") == 12 and len(listed["runs"]) == 13
    for facts in listed["runs"]:
        assert answer("show", facts["id"])["run"] == record(stored / "runs" / facts["id"])
    answer("rename", "model.pe-auto", "位置")
    answer("remove", "位置")
    assert len(answer("list")["runs"]) == 3
    answer("restore", "位置")
    (comparison,) = answer("show", "位置")["comparisons"]
    then = pandas.read_csv(stored / "table.csv")
    pandas.testing.assert_frame_equal(pandas.DataFrame(comparison["rows"])[then.columns].fillna(0), then.fillna(0))

    answer("rename", "grammar-enc_dec-rope", "grammar")  # a name wins over the start of an id
    named = attnlab.load("grammar")
    probe = json.loads((named.folder / "probes.json").read_bytes())[0]
    assert named.predict([probe["input"]]) == [probe["output"]]


@pytest.mark.parametrize(("typed", "deletes"), [("", False), ("\n", False), ("n\n", False), ("y\n", True)])
def test_clean_asks_first(fake, monkeypatch, capsys, typed, deletes):
    answer("remove", ids("one")[0])
    (moved,) = fake.root.glob("replaced/*")
    size = (moved / "run.json").stat().st_size
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert answer("clean")["bytes"] == size and moved.exists() != deletes
    said = capsys.readouterr().out
    assert said.index("If you repeat the sweep one, it must then train 1 run again") < said.index("[y/N]")


def test_clean_keeps_downloads_the_users_files_and_what_links_lead_to(fake, here):
    kept = ["outputs/cache/downloads/a", "outputs/replaced/notes/a", "outputs/attempts.jsonl", "elsewhere/a"]
    for name in [*kept, "outputs/cache/corpus-1/a"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(b"1")
    Path("outputs/cache/link").symlink_to(here / "elsewhere")
    with lock_for(fake.run(seed=7, status="running")):
        assert answer("clean", "--yes")["bytes"] == 0
    answer("clean", "--yes")
    assert all(Path(name).exists() for name in kept) and not Path("outputs/cache/corpus-1").exists()
    shutil.rmtree("outputs/cache")
    Path("outputs/cache").symlink_to(here / "elsewhere")
    answer("clean", "--yes")
    assert Path("elsewhere/a").exists()


def test_clean_deletes_only_weights_that_nothing_else_needs(stored):
    (path,) = stored.glob("sweeps/model.pe*/sweep.json")
    sweep = json.loads(path.read_bytes())
    cell = sweep["cells"][0]["run"]
    trial, named, parent = (stored / "runs" / cell["run"] for cell in sweep["cells"][-3:])
    sweep |= {"cells": sweep["cells"][:-3], "tuning_runs": [cell, trial.name, named.name, parent.name]}
    path.write_text(json.dumps(sweep), encoding="utf-8")
    answer("rename", named.name, "mine")
    FakeOutputs(stored).run(edits={"settings": {"init_from": record(parent)["files"]["model.safetensors"]}})
    before = files("outputs")
    answer("clean", "tuning", "--yes")
    assert before.keys() - files("outputs").keys() == {Path("outputs/runs", trial.name, "model.safetensors")}
    assert inspect_run(trial)[0] == "finished"
    with pytest.raises(attnlab.UserError, match=r"deleted its weights.*force=true"):
        attnlab.load(trial).predict(["a"])


@pytest.mark.slow
def test_it_imports_no_torch(stored):
    program = [sys.executable, "-X", "importtime", str(ROOT / "scripts" / "runs.py")]
    done = command("show", "seeds", "--json", cwd=stored.parent, program=program)
    assert json.loads(done.stdout)["comparisons"][0]["name"] == "seeds-199b"
    assert " attnlab.runs.moving\n" in done.stderr and " torch\n" not in done.stderr


@pytest.mark.slow
def test_a_tuned_sweep_trains_nothing_again_after_clean(here):
    sweep = ["-m", *TINY, "model.pe=sin", "sweep.tune=model.heads", "model.heads=8", "hydra/launcher=basic"]
    assert run("train", sweep) == 0
    comparisons = ANSWER["comparisons"]
    started = [stored["started"] for stored in records("outputs")]
    answer("clean", "--yes")
    assert len(list(here.glob("outputs/runs/*/model.safetensors"))) == 1 < len(started)
    assert run("train", sweep) == 0
    assert ANSWER["comparisons"] == comparisons and [stored["started"] for stored in records("outputs")] == started
