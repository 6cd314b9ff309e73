"""With --json, standard output is one JSON object, and the exit status says how the command ended."""

import csv
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from attnlab.cli import run
from attnlab.messages import ANSWER
from fake_runs import FakeOutputs
from tiny import ROOT, TINY, command, record, records

STORED = next(ROOT.glob("tests/fixtures/format_1/runs/*"))
NOISY = """
import atexit, os
import attnlab

print("at import")
atexit.register(print, "at exit")

@attnlab.register("model.activation", "noisy")
def noisy(x):
    os.write(1, b"from a worker")
    return x.relu()
"""


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def ask(here, capfd):
    """Runs a command here, and then gives this process back its output and its signal."""

    def ask(name, *arguments):
        stream, descriptor, handler = sys.stdout, os.dup(1), signal.getsignal(signal.SIGTERM)
        capfd.readouterr()
        try:
            status = run(name, [*map(str, arguments), "--json"])
        finally:
            sys.stdout = stream
            os.dup2(descriptor, 1)
            os.close(descriptor)
            signal.signal(signal.SIGTERM, handler)
        answer = strictly(capfd.readouterr().out)
        assert ("error" in answer) == (status != 0)
        return status, answer

    return ask


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["train", "model.hedas=2"], 1, "model.heads"),
        (["train", "--frob"], 2, "--frob"),
        (["aggregate", "nowhere"], 1, "nowhere"),
        (["aggregate", "--metric"], 2, "--metric"),
        (["evaluate"], 2, "RUN"),
        (["evaluate", "nothing"], 1, "nothing"),
        (["runs", "rename", "a"], 2, "2 names"),
        (["runs", "clean", "everything"], 2, "everything"),
    ],
)
def test_an_error_names_its_cause(ask, arguments, status, cause):
    found, answer = ask(*arguments)
    assert found == status and cause in answer["error"]


@pytest.mark.parametrize(
    ("fault", "status"),
    [(lambda: 1 / 0, 1), (lambda: signal.raise_signal(signal.SIGINT), 130), (lambda: signal.raise_signal(15), 143)],
)
def test_a_bug_or_a_signal_keeps_the_answer_so_far(ask, monkeypatch, fault, status):
    def main(_):
        ANSWER["rows"] = [float("nan"), np.float32("inf"), np.int64(3), np.True_]
        fault()

    monkeypatch.setattr("attnlab.cli.runs.main", main)
    found, answer = ask("runs")
    assert (found, answer["rows"]) == (status, [None, None, 3, True])


def test_the_rows_are_the_lines_of_the_csv_files(ask):
    assert ask("aggregate") == (0, {"comparisons": [], "warnings": []})
    scores = {"sin": [30.0, 31.0, 32.5], "rel": [33.0, 34.5, 35.0], "none": ["diverged"] * 3}
    FakeOutputs("outputs").sweep("pe", {"model.pe": list(scores)}, scores)
    comparisons = ask("aggregate", "--no-plots")[1]["comparisons"]
    assert len(comparisons) == len(list(Path("results").glob("*/table.csv"))) == 2
    for comparison in comparisons:
        lines = csv.DictReader(Path("results", comparison["name"], "table.csv").read_text("utf-8").splitlines())
        rows = [{key: "" if value is None else str(value) for key, value in row.items()} for row in comparison["rows"]]
        assert rows == list(lines)


@pytest.mark.slow
def test_a_run_gives_its_record_and_a_dry_run_its_plan(ask):
    (planned,) = ask("train", *TINY, "dry_run=true")[1]["planned"]
    answer = ask("train", *TINY)[1]
    assert answer["run"] == record(Path("outputs/runs", planned["id"])) and "--json" not in answer["run"]["command"]


def test_evaluate_gives_unrounded_scores(ask):
    (evaluation,) = ask("evaluate", STORED)[1]["evaluations"]
    assert evaluation["metrics"]["bleu"] == pytest.approx(record(STORED)["metrics"]["test"]["bleu"], abs=1e-9)


def test_clean_only_reports_without_yes(ask):
    folder = FakeOutputs("outputs").run()
    ask("runs", "remove", folder.name)
    assert [ask("runs", "clean", *flags)[1]["deleted"] for flags in ([], ["--yes"])] == [False, True]


@pytest.mark.slow
def test_a_plugin_may_print_anywhere_and_an_incomplete_sweep_still_has_its_table(here):
    Path("noisy.py").write_text(NOISY, encoding="utf-8")
    done = command("-m", "--json", "plugins=noisy.py", "model.activation=noisy", "model.heads=2,7", *TINY, cwd=here)
    assert all(text in done.stderr for text in ("at import", "at exit", "from a worker"))
    answer = strictly(done.stdout)
    assert done.returncode == 1 and "incomplete" in answer["error"] and "does not divide" in answer["warnings"][0]
    (row,) = answer["comparisons"][0]["rows"]
    assert row["test_bleu_mean"] == records("outputs")[0]["metrics"]["test"]["bleu"]
