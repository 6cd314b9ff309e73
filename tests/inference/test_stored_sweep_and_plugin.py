"""Plugins' runs and a seed=auto sweep in format 1, made by commit 8ff0183. Never regenerate these fixtures."""

import json
import shutil

import pandas
import pytest

import attnlab
from attnlab.cli import run
from tiny import ROOT, record

FIXTURES = ROOT / "tests" / "fixtures"


def test_a_plugins_run_predicts_what_it_did(here):
    shutil.copytree(FIXTURES / "format_1_plugin", "outputs")
    (folder,) = (here / "outputs" / "runs").iterdir()
    probes = json.loads((folder / "probes.json").read_bytes())
    with pytest.raises(attnlab.UserError, match=r"mine\.py"):
        attnlab.load(folder)
    loaded = attnlab.load(folder, plugins=folder / "code" / "mine.py")
    assert loaded.predict([probe["input"] for probe in probes]) == [probe["output"] for probe in probes]
    assert loaded.metrics == record(folder)["metrics"]


RENAMED = {"block=4": "span=4", "config.block": "config.span", "size=1.0": "slope=1.0", "config.size": "config.slope"}


def run_with_taken_options(here, edits):
    """Its plugin has the options model.block and model.size. mine.py gets an edited copy."""
    shutil.copytree(FIXTURES / "format_1_taken_option", "outputs")
    (folder,) = (here / "outputs" / "runs").iterdir()
    code = (folder / "code" / "mine.py").read_text(encoding="utf-8")
    for old, new in edits.items():
        code = code.replace(old, new)
    (here / "mine.py").write_text(code, encoding="utf-8")
    return folder


def test_a_run_opens_after_the_options_whose_names_attnlab_took_are_renamed(here, capfd):
    folder = run_with_taken_options(here, RENAMED)
    with pytest.raises(attnlab.UserError, match=r"model\.block is taken by attnlab"):
        attnlab.load(folder, plugins=folder / "code" / "mine.py")
    probes = json.loads((folder / "probes.json").read_bytes())
    loaded = attnlab.load(folder, plugins="mine.py")
    assert loaded.predict([probe["input"] for probe in probes]) == [probe["output"] for probe in probes]
    assert run("evaluate", [str(folder), "--plugins=mine.py", "--json"]) == 0
    (evaluation,) = json.loads(capfd.readouterr().out)["evaluations"]
    assert evaluation["metrics"]["loss"] == pytest.approx(record(folder)["metrics"]["test"]["loss"], rel=1e-5)


@pytest.mark.parametrize(
    "slip",
    [
        {"config.slope": "config.size"},
        {"config.slope": "config.span"},
        {"abs()": "neg()"},
        {"return -": "return "},
        {"span=4": "slope=4", "slope=1.0": "span=1.0"},
    ],
)
def test_any_other_edit_beside_a_renaming_is_refused(here, slip):
    folder = run_with_taken_options(here, RENAMED | slip)
    with pytest.raises(attnlab.UserError, match="has changed since"):
        attnlab.load(folder, plugins="mine.py")


def test_a_settled_sweep_gives_the_table_that_it_gave(here):
    shutil.copytree(FIXTURES / "format_1_auto", "outputs")
    (sweep,) = (here / "outputs" / "sweeps").iterdir()
    then = pandas.read_csv("outputs/table.csv")
    now = attnlab.compare(sweep.name).table
    pandas.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
