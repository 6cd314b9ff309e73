import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import attnlab
from attnlab.cli import run
from tiny import ROOT, TINY, colour_data, command, record

TEXTS = ["The old teacher sees the dog because the dog follows the teacher.", "", "The cat hears the boy.", "你好"]


def printed(capsys, *arguments):
    capsys.readouterr()
    assert run("predict", list(map(str, arguments))) == 0
    return capsys.readouterr().out.splitlines()


@pytest.mark.slow
def test_every_way_in_gives_a_line_a_line_in_order(stored, capsys):
    model = attnlab.load(stored)
    alone = [model.predict(text) for text in TEXTS]
    assert alone[1] == "" and alone[0] != alone[2]
    Path("in.txt").write_bytes("\r\n".join(TEXTS).encode("utf-8-sig"))
    assert printed(capsys, "latest", *TEXTS) == printed(capsys, "latest", "--file", "in.txt") == alone
    lines = map(json.loads, printed(capsys, "latest", "--jsonl", *TEXTS))
    assert [(line["input"], line["output"]) for line in lines] == list(zip(TEXTS, alone, strict=True))
    script = [sys.executable, str(ROOT / "scripts" / "predict.py")]
    done = command("latest", cwd=".", program=script, input="\n".join([*TEXTS, "the dog " * 99]))
    assert done.stdout.splitlines()[:-1] == alone and "cut" in done.stderr


def test_a_terminal_gets_a_prompt(stored, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})(f"{TEXTS[0]}\n"))
    assert printed(capsys, "latest") == [attnlab.load(stored).predict(TEXTS[0])]


def test_sampling_follows_its_seed(stored):
    model = attnlab.load(stored)
    first, again, other = (model.predict(TEXTS[0], temperature=np.float32(2), seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert model.predict(TEXTS[0], top_k=1) == model.predict(TEXTS[0], beam=1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a", "--beam=4", "--top-p=0.9"], "Choose one"),
        (["a", "--greedy", "--temperature=1"], "Choose one"),
        (["a", "--top-p=2"], "decode.top_p"),
        (["a", "b", "--attention=maps.png"], "exactly one"),
        (["--file=missing.txt"], "missing.txt"),
        (["--file=reviews.xls"], "Save it as .csv"),
        (["--file=latin.txt"], "--encoding"),
    ],
)
def test_wrong_arguments_are_explained(stored, capsys, arguments, said):
    Path("latin.txt").write_bytes("Tür".encode("latin-1"))
    assert run("predict", ["latest", *arguments]) == 1
    output = capsys.readouterr()
    assert said in output.err and not output.out


@pytest.mark.slow
def test_a_classifier_gives_probabilities(here, capsys):
    model = attnlab.train([*TINY, *colour_data(here, "classification")])
    found = attnlab.train([*TINY, *colour_data(here, "classification")[:3]])
    assert found.id == model.id and record(model)["data"]["name"] == "colours"
    (probabilities,) = model.probabilities(["a red car"])
    assert probabilities.keys() == {"red", "green", "blue"} and sum(probabilities.values()) == pytest.approx(1)
    best = max(probabilities, key=probabilities.get)
    assert printed(capsys, model.id, "a red car")[0].split("\t")[:2] == [best, f"{best}={probabilities[best]:.3f}"]


@pytest.mark.slow
def test_masks_are_filled_and_a_continuation_stays_on_one_line(here, capsys, outputs):
    filled = attnlab.train([*TINY, outputs, "model=encoder"]).predict("The [MASK] is called")
    assert filled.startswith("The") and filled.endswith(" is called") and "[MASK]" not in filled
    model = attnlab.train([*TINY, outputs, "model=decoder"])
    sampled = ["--temperature=50", "--max-new-tokens=400"]
    assert len(printed(capsys, model.folder, "One", "Two", *sampled)) == 2
