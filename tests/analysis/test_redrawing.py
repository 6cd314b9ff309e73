"""`aggregate` draws a comparison again exactly when its plots could differ."""

import sys
from pathlib import Path

import matplotlib
import pytest

from attnlab.analysis.plots.links import Link
from attnlab.analysis.plots.plots import Plot
from tiny import ROOT, command

PE = {"model.pe": ["sin", "none"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "none": [12.0, 13.0, 11.5]}


@pytest.fixture
def drawn(outputs, aggregate, monkeypatch):
    """Aggregates, and returns the names of the sweeps that were drawn."""
    names = []

    def plots(comparison):
        if comparison.kind == "sweep":
            names.append(comparison.name)
        links = [Link(comparison.runs[0].id, 0.25, 0.5)]
        return [Plot("comparison", "comparison", "A caption", {"png": b"picture", "pdf": b"page"}, 50.0, links)]

    def drawn(*arguments):
        names.clear()
        assert aggregate(*arguments, plots=True)[0] == 0
        return names

    monkeypatch.setattr("attnlab.analysis.plots.earlier.plots", plots)
    outputs.sweep("pe", PE, SCORES)
    assert drawn() == ["pe"]
    return drawn


def test_only_a_new_comparison_is_drawn_and_the_page_stays_the_same(outputs, drawn):
    page = Path("results/index.html").read_bytes()
    assert drawn() == []
    assert Path("results/index.html").read_bytes() == page
    outputs.sweep("wide", PE, SCORES, fixed={"model.d_ff": 64})
    assert drawn() == ["wide"]


@pytest.mark.slow
def test_another_process_finds_the_plots_too(drawn):
    script = [sys.executable, str(ROOT / "scripts" / "aggregate.py")]
    done = command(cwd=Path.cwd(), program=script)
    assert done.returncode == 0, done.stderr
    assert Path("results/pe/comparison.png").read_bytes() == b"picture"


def test_other_curves_styles_or_baselines_are_drawn(drawn):
    run = next(Path("outputs/runs").iterdir())
    (run / "metrics.jsonl").write_text('{"step": 1, "train_loss": 2.5}\n', encoding="utf-8")
    assert drawn() == ["pe"]
    with matplotlib.rc_context({"axes.facecolor": "grey"}):
        assert drawn() == ["pe"]
        assert drawn("--baseline", "model.pe=none") == ["pe"]


def test_an_edited_or_deleted_plot_is_drawn_and_the_edit_is_kept(drawn):
    picture = Path("results/pe/comparison.png")
    picture.write_bytes(b"mine")
    assert drawn() == ["pe"]
    assert (picture.read_bytes(), Path(f"{picture}.edited-1").read_bytes()) == (b"picture", b"mine")
    picture.unlink()
    assert drawn() == ["pe"]
