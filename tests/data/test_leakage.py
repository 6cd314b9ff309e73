"""A model that was trained on the test texts is neither built on nor scored on them."""

import json
import shutil

import pytest

import attnlab
from attnlab.cli import run
from attnlab.runs.records import TRAINED_ON
from tiny import TINY, colour_rows, record, write_rows

SHORT = ["train.max_steps=2", "optimizer.warmup=1", "threads=1", "device=cpu"]
LABELS = ["data=file", "task=classification"]
REFUSAL = r"was trained on \d+ of the \d+ test rows"


@pytest.fixture
def parent(here):
    """Trained on the first nine tenths of a file, which then gets another name."""
    path = write_rows(here / "old.jsonl", colour_rows())
    trained = attnlab.train([*TINY, "data=file", "task=masked_lm", "data.path=old.jsonl"])
    path.rename("new.jsonl")
    return trained


def as_format_1(trained):
    content = record(trained.folder)
    del content["files"][TRAINED_ON], content["config"]["data"]["overlap"]
    (trained.folder / TRAINED_ON).unlink()
    (trained.folder / "run.json").write_text(json.dumps(content), encoding="utf-8")


@pytest.mark.slow
def test_a_parent_that_saw_the_test_texts_is_refused(parent, here):
    shutil.rmtree("outputs/cache")
    write_rows(here / "new.jsonl", [row | {"text": row["text"].upper()} for row in colour_rows(50)])
    child = [*SHORT, *LABELS, "data.path=new.jsonl"]
    with pytest.raises(attnlab.UserError, match=REFUSAL):
        attnlab.train([*child, f"init_from={parent.id}"])
    with pytest.raises(attnlab.UserError, match=f"Type init_from={parent.id}"):
        attnlab.train([*child, "init_from=latest"])
    data = record(attnlab.train([*child, f"init_from={parent.id}", "data.overlap=keep"]))["data"]
    assert data["overlap"]["test"] == data["rows"]["test"] == 5


@pytest.mark.slow
def test_what_a_teachers_parent_saw_counts_after_both_have_lost_their_data(parent, here):
    write_rows(here / "other.jsonl", [row | {"text": f"no {row['text']}"} for row in colour_rows()])
    teacher = attnlab.train([*SHORT, *LABELS, "data.path=other.jsonl", f"init_from={parent.id}"])
    assert record(teacher)["data"]["overlap"] == {"validation": 0, "test": 0}
    shutil.rmtree(parent.folder)
    with pytest.raises(attnlab.UserError, match=REFUSAL):
        attnlab.train([*SHORT, *LABELS, "data.path=new.jsonl", f"distill.teacher={teacher.id}"])


@pytest.mark.slow
def test_a_format_1_parent_is_checked_as_far_as_its_text_can_be_found(parent, here, messages):
    as_format_1(parent)
    child = [*SHORT, *LABELS, f"init_from={parent.id}"]
    write_rows(here / "part.jsonl", colour_rows(50))
    with pytest.raises(attnlab.UserError, match=REFUSAL):  # from the cache
        attnlab.train([*child, "data.path=part.jsonl"])
    shutil.rmtree("outputs/cache")
    attnlab.train([*child, "data.path=part.jsonl"])
    assert "cannot check" in messages.text
    with pytest.raises(attnlab.UserError, match=REFUSAL):  # from the renamed file
        attnlab.train([*child, "data.path=new.jsonl"])


@pytest.mark.slow
def test_a_format_1_run_is_scored_again_on_its_own_test_rows(here, capsys):
    write_rows(here / "a.jsonl", colour_rows(20) * 3)
    trained = attnlab.train([*TINY, *LABELS, "data.path=a.jsonl", "data.overlap=ignore"])
    as_format_1(trained)
    capsys.readouterr()
    assert run("evaluate", [trained.id, "split=test"]) == 0
    names, values = map(str.split, capsys.readouterr().out.splitlines()[:2])
    assert float(values[names.index("loss")]) == pytest.approx(trained.metrics["test"]["loss"], abs=1e-4)
