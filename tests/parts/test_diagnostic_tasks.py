"""recall, copy and addition: their answers, their splits, and their scores at other lengths."""

import csv
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import attnlab
from attnlab.cli import run
from attnlab.config.build import changed
from attnlab.data.sources.generated import generate
from attnlab.metrics.overlap import exact_match
from attnlab.parts.strict_match import strict_match
from attnlab.runs.composer import compose_run
from tiny import TINY, record, trainer

COPY = ["data=copy", "data.length=3", "data.max_length=8"]


def solve_recall(source):
    words = source.split()
    table = dict(zip(words[:-3:2], words[1:-3:2], strict=True))
    return " ".join(table[key] for key in words[-3:]), len(table)


SOLVERS = {  # the answer, and the length
    "recall": solve_recall,
    "copy": lambda source: (source, len(source)),
    "addition": lambda source: (str(sum(map(int, source.split("+")))), len(source) // 2),
}


@pytest.fixture(autouse=True)
def few_examples(monkeypatch):
    monkeypatch.setattr("attnlab.parts.examples.TRAINING_EXAMPLES", 3000)
    monkeypatch.setattr("attnlab.parts.examples.HELD_OUT_EXAMPLES", 60)


@pytest.mark.parametrize("name", SOLVERS)
def test_answers_are_right_and_no_two_splits_share_an_example_at_any_length(name):
    inputs, usual = {}, compose_run([f"data={name}"])
    for split in ("train", "validation", "test"):
        for length in (3,) if split == "train" else (1, 2, 3, 5):
            config = changed(usual, {"data.length": length})
            sources, targets = zip(*generate(config, split), strict=True)
            answers, lengths = zip(*map(SOLVERS[name], sources), strict=True)
            assert answers == targets and len(set(sources)) == len(sources) and config.corpus.synthetic
            assert set(lengths) == ({1, 2, 3} if split == "train" else {length})
            inputs.setdefault(split, set()).update(sources)
    assert not any(one & other for one, other in combinations(inputs.values(), 2))


def test_a_sum_is_not_held_out_if_training_has_it_the_other_way_round():
    config = compose_run(["data=addition", "data.length=2"])
    train, test = ({frozenset(source.split("+")) for source, _ in generate(config, name)} for name in ("train", "test"))
    assert len(test) > 50 and not train & test


@pytest.mark.parametrize("keys", ["data=copy", "data=copy data.tokenizer=bpe", "data=addition data.max_length=2048"])
def test_examples_that_would_be_cut_are_refused_before_they_are_made(keys):
    with pytest.raises(attnlab.UserError, match=r"Set data.max_length=(2048|4097)"):
        generate(compose_run([*keys.split(), "data.length=2048"]), "train")


def test_strict_match_tells_apart_what_exact_match_does_not():
    predictions, references = ["5", "15", "Paris", "7"], ["-5", "1.5", "paris", "7"]
    assert (exact_match(predictions, references), strict_match(predictions, references)) == (1, 0.25)
    assert "strict_match" in [part.name for part in compose_run(["data=gooaq"]).parts("metric")]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["decoder", "enc_dec", "lstm"])
def test_only_the_answer_is_a_target_and_longer_examples_are_scored_whole(model, here, monkeypatch):
    own = trainer(*COPY, f"model={model}", "data.eval_lengths=[2,20]")
    task, split = own.task, own.splits["test"]
    (answer,) = split.target.take(np.arange(1))
    assert task.collate(split, np.arange(1), 0).targets.tolist() == [*answer, task.tokenizer.end]
    own.step()
    assert own.evaluate("test").metrics["strict_match_at_20"] == 0

    def copies_up_to_20_letters(request, decode, generator):
        inputs = request.prompt if request.source is None else request.source
        assert (request.limits >= inputs.shape[1]).all()
        return [row[:-1] if len(row) > 3 else [] for row in inputs.tolist()]  # and fails on two letters

    monkeypatch.setattr("attnlab.tasks.answering.sample", copies_up_to_20_letters)
    scores = own.evaluate("test").metrics
    assert [scores[f"strict_match{each}"] for each in ("_at_2", "", "_at_20")] == [0, 1, 1]


@pytest.mark.slow
def test_lengths_get_a_table_a_plot_a_verdict_and_can_be_scored_later(here, capsys):
    keys = [*TINY, *COPY, "data.eval_lengths=[1,6]", "model=enc_dec"]
    runs = [attnlab.train([*keys, f"model.pe={pe}"]) for pe in ("sin", "none")]
    assert run("aggregate", ["--metric", "accuracy_at_6"]) == 0
    assert "* marks the training length" in capsys.readouterr().out
    (folder,) = (path.parent for path in Path("results").glob("*/lengths.png") if "leaderboard" not in str(path))
    rows = list(csv.DictReader((folder / "table.csv").read_text(encoding="utf-8-sig").splitlines()))
    scores = [record(each.folder)["metrics"]["test"]["accuracy_at_6"] for each in runs]
    assert [float(row["test_accuracy_at_6_mean"]) for row in rows] == scores
    assert float(rows[1]["difference"]) == pytest.approx(scores[1] - scores[0]) and rows[1]["verdict"]

    assert run("evaluate", [str(runs[0].folder), "data.eval_lengths=[6]"]) == 0
    names, values = map(str.split, capsys.readouterr().out.splitlines()[:2])
    assert float(values[names.index("accuracy_at_6")]) == pytest.approx(scores[0], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("data=recall data.eval_lengths=[65]", "data.recall_keys is 64"),
        ("data=copy data.length=9 data.max_length=8", "Set data.max_length=9"),
        ("data=pydoc data.eval_lengths=[9]", "has no effect"),
        ("data=copy task=qa data.eval_lengths=[9]", "task=diagnostic"),
        ("data.length=9", "has no effect"),
    ],
)
def test_lengths_that_cannot_work_are_refused(arguments, wanted, here):
    with pytest.raises(attnlab.UserError, match=wanted):
        attnlab.train(arguments.split())
