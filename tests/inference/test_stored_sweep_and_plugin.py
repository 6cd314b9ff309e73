"""A plugin's run and a seed=auto sweep in format 1, made by commit 8ff0183. Never regenerate these fixtures."""

import json
import shutil

import pandas
import pytest

import attnlab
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


def test_a_settled_sweep_gives_the_table_that_it_gave(here):
    shutil.copytree(FIXTURES / "format_1_auto", "outputs")
    (sweep,) = (here / "outputs" / "sweeps").iterdir()
    then = pandas.read_csv("outputs/table.csv")
    now = attnlab.compare(sweep.name).table
    pandas.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
