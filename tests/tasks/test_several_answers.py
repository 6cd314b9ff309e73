"""A user's metric counts the best of several right answers, as the built-in ones do."""

import pytest

import attnlab
from attnlab.inference.predictor import Predictor
from attnlab.inference.rescoring import rescore
from attnlab.metrics import users_scores
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.plugins import load_plugins
from attnlab.runs.stored_run import parse_run
from tiny import TINY, record, write_rows

METRICS = """
import statistics
import attnlab

@attnlab.register("metric", "shortest", better="lower")
def shortest(predictions, references):
    return statistics.mean(map(len, references))

@attnlab.register("metric", "spread", better="lower")
def spread(predictions, references):
    return statistics.stdev(len(ours) - len(theirs) for ours, theirs in zip(predictions, references))
"""


@pytest.fixture
def metrics(here):
    (here / "metrics.py").write_text(METRICS, encoding="utf-8")
    return "metrics.py"


def test_a_metric_that_needs_several_examples_gets_the_closest_answers(metrics):
    load_plugins([metrics])
    scores = users_scores(["big Paris", "Rome"], [["Lyon", "big Paris"], ["Rome"]])
    assert scores == {"shortest": 4, "spread": 0}


@pytest.mark.slow
def test_every_command_sees_all_answers(here, metrics):
    path = write_rows(here / "qa.jsonl", [{"question": f"q {n}", "answers": ["a long one", "ab"]} for n in range(30)])
    run = attnlab.train([*TINY, "data=file", f"data.path={path}", "task=qa", f"plugins={metrics}"])
    assert run.metrics["test"]["shortest"] == 2
    stored = parse_run(record(run.folder), run.folder)
    add_own_metrics([stored])
    assert stored.figures["test_shortest"] == 2
    predictor = Predictor(run.folder, "cpu", load_plugins([metrics]))
    ((_, evaluation),) = rescore(predictor, "test", {}, {}, "outputs")
    assert evaluation.metrics["shortest"] == 2
