"""Each file in examples/ runs as its first line says, and changes the result."""

import ast
import csv
import json
import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import pytest

import attnlab
from attnlab import registry
from attnlab.cli import run
from attnlab.runs.plugins import load_plugins
from tiny import ROOT, history, record

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def write_tags():
    nouns, verbs = ["dog", "cat", "Mr.Smith", "fish"], ["sleeps", "doesn't-run", "fish"]
    cases = product(nouns, verbs, range(6))
    rows = [(f"the {'old ' * n}{noun} {verb}", f"DET {'ADJ ' * n}NOUN VERB") for noun, verb, n in cases]
    with Path("tags.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("tags", "words"), *(row[::-1] for row in rows)])


def test_there_is_a_short_example_for_each_kind_of_part():
    load_plugins(EXAMPLES)
    assert {part.key for part in registry.every_part() if not part.is_builtin} == {*registry.KEYS}
    lines = {path.stem: len(path.read_text(encoding="utf-8").splitlines()) for path in EXAMPLES}
    assert lines.pop("my_gpt") <= 60 and lines.pop("tagging") < 40 and max(lines.values()) <= 30


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_trains_passes_the_self_check_and_loads(train, here, path):
    shutil.copy(path, here)
    write_tags()
    typed = shlex.split(ast.get_docstring(ast.parse(path.read_bytes())).partition("attnlab train")[2])
    made = train(*(re.sub("=.*,", "=", each) for each in typed if each != "-m"))  # the last of swept values
    plain, facts = train(), record(made)
    assert not any(facts["check"].values())
    if path.stem == "length_error":
        assert made.id == plain.id and made.metrics["test"]["length_error"] > 0
        return
    assert facts["metrics"]["test"]["loss"] != plain.metrics["test"]["loss"]
    assert (made.folder / "code" / path.name).read_bytes() == path.read_bytes()
    probes = json.loads((made.folder / "probes.json").read_bytes())
    loaded = attnlab.load(made, plugins=path.name)
    assert [loaded.predict(each["input"]) for each in probes] == [each["output"] for each in probes]


@pytest.mark.slow
def test_the_tagger_learns_and_works_in_every_command(train, capsys):
    write_tags()
    example = str(ROOT / "examples" / "tagging.py")
    data = ["task=tagging", "data=file", "data.path=tags.csv"]
    made = train(f"plugins={example}", *data, "train.max_steps=80", "train.eval_every=40", "optimizer.lr=0.02")
    assert made.metrics["test"]["accuracy"] > 0.9 and record(made)["directions"]["all_correct"] == "higher"
    capsys.readouterr()
    assert run("predict", [str(made.folder), "the old dog sleeps", "--plugins", example]) == 0
    assert capsys.readouterr().out == "DET ADJ NOUN VERB\n"
    assert run("evaluate", [str(made.folder), "data.path=tags.csv", "--plugins", example]) == 0
    assert "all_correct" in capsys.readouterr().out
    assert run("data", ["show", f"plugins={example}", *data]) == 0
    load_plugins([])
    assert run("aggregate", [str(made.folder), "--no-plots", "--metric", "all_correct"]) == 0
    assert run("report", ["--runs", str(made.folder), "--no-pdf"]) == 0
    assert any("class Tagging" in each.read_text("utf-8") for each in Path("results/report-en").rglob("*.txt"))


@pytest.mark.slow
def test_a_schedule_gives_the_share_of_the_peak(train):
    keys = ["optimizer.schedule=staircase", "optimizer.stairs=3", "optimizer.lr=0.01", "train.log_every=1"]
    made = train(f"plugins={ROOT / 'examples' / 'staircase.py'}", *keys)
    assert [line["lr"] for line in history(made)] == pytest.approx([0.005, 0.01, 0.005, 0.005, 0.0025, 0.0025])
