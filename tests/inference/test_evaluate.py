import sys
from pathlib import Path

import pytest

import attnlab
from attnlab.cli import run
from tiny import TINY, colour_data, command, record, write_rows


def table(capsys, *arguments):
    capsys.readouterr()
    assert run("evaluate", ["latest", *arguments]) == 0
    header, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    return [dict(zip(header, map(float, row), strict=True)) for row in rows if row[0][0].isdigit()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("split", ["validation", "test"])
def test_it_repeats_the_recorded_scores_and_changes_nothing(stored, capsys, split):
    before = contents(stored)
    assert table(capsys, f"split={split}") == [pytest.approx(record(stored)["metrics"][split], abs=0.006)]
    assert contents(stored) == before


@pytest.mark.slow
def test_each_beam_gets_a_row_whose_bleu_is_sacrebleus(stored, capsys):
    rows = table(capsys, "decode.beam=1,4")
    assert [row["decode.beam"] for row in rows] == [1, 4] and rows[0]["bleu"] != rows[1]["bleu"]
    for row in rows:
        stem = f"results/evaluations/{stored.name}/test-beam{row['decode.beam']:.0f}"
        arguments = [f"{stem}.references.txt", "-i", f"{stem}.predictions.txt", "-b", "-w", "4"]
        done = command(*arguments, cwd=".", program=[sys.executable, "-m", "sacrebleu"])
        assert row["bleu"] == pytest.approx(float(done.stdout), abs=0.006)


@pytest.mark.slow
def test_an_edited_file_of_predictions_is_kept(stored, capsys):
    table(capsys)
    path = Path("results/evaluations", stored.name, "test.predictions.txt")
    fresh = path.read_bytes()
    path.write_bytes(b"corrected")
    table(capsys)
    table(capsys)
    assert [file.read_bytes() for file in sorted(path.parent.glob(f"{path.name}*"))] == [fresh, b"corrected"]


@pytest.mark.slow
def test_a_file_is_scored_whole(stored, capsys):
    source = "The old teacher sees the dog because the dog follows the teacher."
    assert run("predict", ["latest", source]) == 0
    write_rows(Path("mine.jsonl"), [{"en": source, "de": capsys.readouterr().out.strip()}] * 3)
    (row,) = table(capsys, "data.path=mine.jsonl")
    assert row["bleu"] == 100
    (saved,) = Path("results").rglob("*.predictions.txt")
    assert len(saved.read_text(encoding="utf-8").splitlines()) == 3


@pytest.mark.parametrize(
    "setting",
    [
        "model.heads=2",
        "split=dev",
        "decode.beam=0",
        "data.max_length=4,8",
        "data.header=false",
        "data.eval_contexts=[9]",
    ],
)
def test_wrong_settings_are_named(stored, capsys, setting):
    assert run("evaluate", ["latest", setting]) == 1
    assert setting.partition("=")[0] in capsys.readouterr().err


@pytest.mark.slow
def test_a_key_needs_an_effect_in_only_one_row(stored, capsys):
    assert len(table(capsys, "decode.beam=1,2", "decode.length_penalty=0.6")) == 2


@pytest.mark.slow
def test_the_runs_own_file_is_split_as_in_training_and_its_training_rows_are_not_scored(here, capsys, messages):
    trained = attnlab.train([*TINY, *colour_data(here, "classification")])
    Path("moved").mkdir()
    Path("colours.jsonl").rename("moved/colours.jsonl")
    assert table(capsys, "data.path=moved/colours.jsonl", "split=test") == [
        pytest.approx(trained.metrics["test"], abs=1e-4)
    ]
    assert "trained on" not in messages.text
    table(capsys, "data.path=moved/colours.jsonl")
    assert "trained on 48 of the 60 rows" in messages.text and "Scoring 12 rows" in messages.text
    table(capsys, "data.path=moved/colours.jsonl", "data.overlap=keep")
    assert "Scoring 60 rows" in messages.text
    rows = Path("moved/colours.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
    Path("moved/colours.jsonl").write_text("".join(rows[7:]), encoding="utf-8")
    assert run("evaluate", ["latest", "data.path=moved/colours.jsonl", "split=test"]) == 1
    assert "training rows may now be in it" in capsys.readouterr().err


@pytest.mark.slow
def test_a_model_whose_code_was_edited_is_scored_only_if_it_is_still_the_same(stored, capsys, monkeypatch):
    monkeypatch.setattr("attnlab.inference.predictor._other_model_code", lambda *_: ["Other code."])
    assert run("evaluate", ["latest"]) == 0
    monkeypatch.setattr("attnlab.model.feed_forward.FeedForward.forward", lambda self, x, *_: x)
    assert run("evaluate", ["latest"]) == 1
    assert "another model than the one that was trained" in capsys.readouterr().err
