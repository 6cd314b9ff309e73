"""results/published/ holds what its records give, and nothing that may not be shared."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from attnlab.cli import run
from fake_runs import FakeOutputs
from tiny import ROOT, history, record

PUBLISHED = ROOT / "results" / "published"
RECORDS = PUBLISHED / "records"


@pytest.mark.slow
def test_the_records_rebuild_the_tables(here):
    assert run("aggregate", [str(RECORDS), "--no-plots"]) == 0
    rebuilt, kept = (
        {path.parent.name: path.read_text(encoding="utf-8") for path in folder.glob("*/table.md")}
        for folder in (here / "results", PUBLISHED)
    )
    assert kept.keys() == {path.name for path in RECORDS.glob("sweeps/*")}
    assert kept.items() <= rebuilt.items()


def test_the_runs_of_the_sample_report_keep_what_its_listings_need():
    """The listings come from the current code or from Git, and are found by the fingerprint of each file."""
    sweep = json.loads((RECORDS / "sweeps" / "assignment" / "sweep.json").read_bytes())
    codes = [record(RECORDS / "runs" / cell["run"])["code"] for cell in sweep["cells"]]
    assert len(codes) == 15 and all("model/attention.py" in code["files"] for code in codes)


def test_scores_over_seeds_are_quoted_as_the_tables_have_them():
    pattern = r"[\d.,]*\d ± [\d.,]*\d"
    tables = "".join(path.read_text(encoding="utf-8") for path in PUBLISHED.glob("*/table.md"))
    quoted = set(re.findall(pattern, (PUBLISHED / "README.md").read_text(encoding="utf-8")))
    assert quoted and quoted <= set(re.findall(pattern, tables))


def test_the_records_are_small_and_hold_no_weights_and_no_corpus_text():
    assert sum(path.stat().st_size for path in PUBLISHED.rglob("*") if path.is_file()) < 15e6
    names = {path.name for path in RECORDS.rglob("*") if path.is_file()}
    assert names == {"run.json", "sweep.json", "metrics.jsonl", "probes.json", "attention.npz"}
    for path in RECORDS.glob("runs/*/probes.json"):
        own = json.loads(path.with_name("run.json").read_bytes())["config"]["corpus"]["probes"]
        assert [probe["input"] for probe in json.loads(path.read_bytes())] == own


def test_publishing_copies_whole_sweeps_thinly(here, monkeypatch, capsys):
    outputs, pe = FakeOutputs("outputs", extras=True), {"model.pe": ["sin", "rel"]}
    with_probes = {"edits": {"config.corpus.probes": ["the old dog sleeps"]}}
    outputs.sweep("assignment", pe, {"sin": [30, 31], "rel": [32, "diverged"]}, seeds=(0, 1), run=with_probes)
    outputs.sweep("heads", {"model.heads": [2, 8]}, {2: [30, 31], 8: [32, None]}, seeds=(0, 1))
    single = outputs.run(settings={"data.name": "file"})
    (single / "model.safetensors").write_bytes(b"weights")
    long = [{"step": step} | ({"validation_loss": 2 / 3} if step % 77 == 0 else {}) for step in range(1, 601)]
    (single / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in long), encoding="utf-8")

    monkeypatch.setattr(sys, "argv", ["publish.py"])
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert runpy.run_path(str(ROOT / "scripts" / "publish.py"))["main"]() == 0
    assert "Left out heads: 1 of its 4 runs" in capsys.readouterr().out
    records = Path("results/published/records")
    assert [path.name for path in records.glob("sweeps/*")] == ["assignment"]
    counts = [len([*records.glob(f"runs/*/{name}")]) for name in ("run.json", "probes.json", "attention.npz")]
    assert counts == [5, 2, 2]
    copy = records / "runs" / single.name
    assert {path.name for path in copy.iterdir()} == {"run.json", "metrics.jsonl"}
    kept = history(copy)
    assert len(kept) < 40 and [line["step"] for line in kept if "validation_loss" in line] == [*range(77, 601, 77)]
    assert {line["validation_loss"] for line in kept if "validation_loss" in line} == {0.666667}
    original = record(single)
    original.pop("files", None)
    del original["code"]["files"]
    del original["config"]["corpus"]["downloads"]
    assert record(copy) == original
