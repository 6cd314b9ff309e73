"""Rows with different vocabularies are judged in bits per byte, or refused before they are trained."""

import json

import pytest

import attnlab
from attnlab.launch.sweep import run_sweep
from attnlab.runs.composer import Composer
from tiny import TINY, colour_rows, records, write_rows

SIZES = "data.vocab_size=262,300"


@pytest.fixture
def text(here):
    return [*TINY, "data=file", f"data.path={write_rows(here / 'colours.jsonl', colour_rows())}"]


def planned_metric(here, *arguments):
    with pytest.raises(attnlab.UserError, match="incomplete"):
        run_sweep(Composer(), list(arguments), lambda work: {})
    (path,) = here.glob("outputs/sweeps/*/sweep.json")
    return json.loads(path.read_text(encoding="utf-8"))["metric"]


@pytest.mark.parametrize(
    ("arguments", "metric"),
    [
        (f"task=lm {SIZES} seed=auto", "bits_per_byte"),
        ("task=lm data.tokenizer=bpe,char", "bits_per_byte"),
        ("task=lm model.pe=sin,rope sweep.tune=data.vocab_size", "bits_per_byte"),
        ("task=lm data.vocab_size=5000,6000", None),  # the text has too few words for either, so they are equal
        (f"task=classification {SIZES}", None),
        (f"task=masked_lm model.pe=sin,rope {SIZES}", None),  # each row's baseline has its vocabulary
    ],
)
def test_the_metric_is_chosen_before_training(arguments, metric, text, here):
    assert planned_metric(here, *text, *arguments.split()) == metric


@pytest.mark.parametrize(
    "arguments",
    [
        f"task=masked_lm {SIZES}",
        "task=masked_lm model.pe=sin,rope sweep.tune=data.vocab_size",
        "task=lm data.tokenizer=bpe,word",
        "task=lm data.lowercase=false,true",
    ],
)
def test_rows_that_cannot_be_compared_are_refused(arguments, text, here):
    with pytest.raises(attnlab.UserError, match="Bits per byte cannot be used"):
        run_sweep(Composer(), [*text, *arguments.split()], lambda work: {})
    assert not records(here / "outputs")


@pytest.mark.slow
def test_single_runs_are_compared_in_bits_per_byte(text):
    runs = [attnlab.train([*text, "task=lm", f"data.vocab_size={size}"]) for size in (262, 300)]
    first, second = (run.metrics["test"]["bits_per_byte"] for run in runs)
    assert attnlab.compare(runs).table["difference"].iloc[1] == pytest.approx(second - first)
