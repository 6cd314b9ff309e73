"""What format 1 stored opens in every release. Never regenerate tests/fixtures/format_1: add a migration instead."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

import attnlab
from attnlab.cli import run
from tiny import ROOT, history, record


def rewrite(folder, change):
    facts = record(folder)
    change(facts)
    (folder / "run.json").write_text(json.dumps(facts), encoding="utf-8")


def test_it_predicts_what_it_did(stored):
    probes = json.loads((stored / "probes.json").read_text(encoding="utf-8"))
    assert attnlab.load(stored).predict([each["input"] for each in probes]) == [each["output"] for each in probes]


@pytest.mark.slow
def test_it_aggregates(stored):
    assert run("aggregate", []) == 0
    (table,) = (path for path in Path("results").glob("*/table.csv") if "leaderboard" not in str(path))
    (row,) = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    assert float(row["test_bleu_mean"]) == record(stored)["metrics"]["test"]["bleu"] > 10
    assert list(attnlab.results()["id"]) == [stored.name]


def test_a_run_is_found_by_folder_id_prefix_or_latest(stored):
    assert {attnlab.load(name).folder for name in (stored, stored.name, stored.name[:4], "b6fb", "latest")} == {stored}
    (stored.parent / f"{stored.name}2").mkdir()
    (stored.parent / f"{stored.name}2" / "run.json").touch()
    with pytest.raises(attnlab.UserError, match="2 run ids start with"):
        attnlab.load(stored.name[:4])


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "run.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:200])])
def test_a_damaged_file_is_named(stored, name, damage):
    damage(stored / name)
    with pytest.raises(attnlab.UserError, match=name):
        attnlab.load(stored)


def test_a_newer_format_is_named(stored):
    rewrite(stored, lambda facts: facts.update(format=2))
    with pytest.raises(attnlab.UserError, match=r"run\.json has format 2.*Upgrade"):
        attnlab.load(stored)


def test_nothing_in_a_config_is_resolved_or_instantiated(stored):
    target = {"_target_": "os.mkdir", "_args_": ["made"]}
    (stored / "config.yaml").write_text(json.dumps(target), encoding="utf-8")
    rewrite(stored, lambda facts: facts["config"].update(target, tag="${oc.env:PATH}"))
    assert attnlab.load(stored)._predictor.config.tag == "${oc.env:PATH}"
    assert not Path("made").exists()


@pytest.mark.slow
def test_a_stopped_run_resumes_with_stale_keep(here):
    """It is in format 1, and was stopped after step 4 of 8."""
    shutil.copytree(ROOT / "tests" / "fixtures" / "format_1_stopped", "outputs")
    (folder,) = (here / "outputs" / "runs").iterdir()
    overrides = record(folder)["overrides"]
    resumed, unbroken = (attnlab.train([*overrides, more]) for more in ("stale=keep", "output_dir=unbroken"))
    assert resumed.folder == folder and record(resumed)["code"]["mixed"]
    assert "Resuming after step 4" in (folder / "train.log").read_text(encoding="utf-8")
    # Another CPU rounds the first four steps differently.
    assert_close(history(resumed), history(unbroken), rtol=1e-3, atol=1e-4)
    assert_close(*(load_file(each.folder / "model.safetensors") for each in (resumed, unbroken)), rtol=0.01, atol=5e-3)
