import io
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.font_manager import findSystemFonts, fontManager
from matplotlib.image import imread

from attnlab.analysis.plots.curve_plots import band
from attnlab.analysis.plots.plots import KINDS, plots
from attnlab.analysis.plots.probes import sample_table
from attnlab.analysis.plots.run_plots import attention_figure, plot_run
from attnlab.analysis.plots.style import CHINESE_FONTS, fonts, plot_style
from attnlab.analysis.records.confusion import summed_confusion
from attnlab.analysis.tables.tables import tables
from attnlab.analysis.tables.wording import ENGLISH

PE = {"model.pe": ["sin", "none"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "none": [12.0, 13.0, 11.5]}


@pytest.fixture(autouse=True)
def with_extras(outputs):
    outputs.extras = True


def drawn(comparison, kind, words=ENGLISH):
    with plot_style():
        return [figure for _, _, figure in KINDS[kind](comparison, words)]


def test_each_seed_is_a_dot(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    (figure,) = drawn(*comparisons(), "comparison")
    assert [list(line.get_xdata()) for line in figure.axes[0].lines[::2]] == list(SCORES.values())


def test_a_band_covers_only_what_every_seed_reached():
    x, mean, spread = band([np.array([[0, 10, 20], [4, 2, 1]]), np.array([[0, 5, 15], [6, 5, 3]])])
    assert (x.tolist(), mean.tolist()) == ([0, 10], [5, 3])
    assert spread == pytest.approx([2**0.5] * 2)


def test_curves_go_by_epoch_where_batch_sizes_differ(outputs, comparisons):
    outputs.sweep("batch", {"train.batch_size": [16, 64]}, {16: SCORES["sin"], 64: SCORES["none"]})
    outputs.sweep("pe", PE, SCORES)
    assert [drawn(each, "curves")[0].axes[0].get_xlabel() for each in comparisons()] == ["epoch", "step"]


def test_two_axes_give_sensitivity_lines_and_a_heat_map(outputs, comparisons):
    scores = {("sin", 0.002): [1, 3], ("sin", 0.001): [4, 6], ("none", 0.002): ["diverged", 9], ("none", 0.001): [7, 9]}
    outputs.sweep("grid", PE | {"optimizer.lr": [0.002, 0.001]}, scores, seeds=[0, 1])
    (found,) = comparisons()
    (axes,) = drawn(found, "sensitivity")[0].axes
    assert (axes.get_xscale(), axes.lines[0].get_xydata().tolist()) == ("log", [[0.001, 5], [0.002, 2]])
    assert drawn(found, "heatmap")[0].axes[0].images[0].get_array().tolist() == [[5, 2], [8, None]]
    assert len(plots(found, formats=("png",), kinds=("sensitivity", "heatmap"))) == 2


def test_the_winners_confusion_matrix_and_classes(outputs, comparisons):
    outputs.sweep("pe", PE, {"sin": [0.5, 0.6, 0.7], "none": [0.8, 0.9, 0.7]}, fixed={"task": "classification"})
    (found,) = comparisons()
    axes = drawn(found, "confusion")[0].axes[0]
    assert [text.get_text() for text in axes.texts][:3] == ["240", "60", "0"]
    assert "summed over 3 seeds" in axes.get_xlabel()
    assert tables(found)[-1].rows[0] == ("graphics", "0.8000", "0.8000", "0.8000", "100")


def test_bars_show_accuracy_on_both_splits_and_no_other_metric(outputs, comparisons):
    scores = {"sin": [{"score": 0.5, "validation": 0.2}, 0.7], "none": [0.8, "diverged"]}
    outputs.sweep("classes", PE, scores, seeds=[0, 1], fixed={"task": "classification"})
    outputs.sweep("translations", PE, SCORES)
    classes, translations = comparisons()
    validation, test = drawn(classes, "bars")[0].axes
    assert [bar.get_width() for bar in validation.patches + test.patches] == pytest.approx([0.45, 0.8, 0.6, 0.8])
    assert "diverged (1 of 2)" in validation.get_yticklabels()[1].get_text()
    assert not drawn(translations, "bars")


def test_loss_against_context_starts_at_the_trained_length(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES, fixed={"task": "lm", "data.eval_contexts": [512, 256]})
    lengths, losses = drawn(*comparisons(), "context")[0].axes[0].lines[0].get_xydata().T
    assert (lengths.tolist(), (losses - losses[0]).round(3).tolist()) == ([128, 256, 512], [0, 0.256, 0.512])


def test_a_chinese_font_installed_after_matplotlibs_first_use_is_found(monkeypatch):
    if not any("wqy-microhei" in path for path in findSystemFonts()):
        pytest.skip("needs the font WenQuanYi Micro Hei")
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if "DejaVu" in font.name])
    assert fonts.__wrapped__()[1] in CHINESE_FONTS


def test_labels_can_be_translated(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    axes = drawn(*comparisons(), "curves", ENGLISH | {"step": "Schritt", "validation": "{metric} (Validierung)"})[
        0
    ].axes
    assert (axes[2].get_xlabel(), axes[2].get_ylabel()) == ("Schritt", "BLEU (Validierung)")


def test_samples_stand_side_by_side(outputs, comparisons):
    outputs.sweep("pe", PE, SCORES)
    expected = ("the old dog sleeps", "der alte Hund schläft (sin)", "der alte Hund schläft (none)")
    assert sample_table(*comparisons()).rows == [expected]


@pytest.mark.parametrize("content", [b"", b"[3]\n", b"PK\x03\x04 cut short"])
def test_damaged_curves_and_probes_stop_nothing(outputs, comparisons, content):
    outputs.sweep("pe", PE, SCORES)
    outputs.extras = False
    for name, pe in (("metrics.jsonl", "sin"), ("attention.npz", "sin"), ("probes.json", "none")):
        (outputs.run(SCORES[pe][0], settings={"model.pe": pe}) / name).write_bytes(content)
    assert [plot.name for plot in plots(*comparisons(), formats=(), kinds=("curves", "attention"))] == ["curves"]


@pytest.mark.slow
def test_nothing_finished_still_gives_a_page(outputs, aggregate):
    outputs.sweep("pe", PE, {"sin": ["running", None, None], "none": [None] * 3})
    code, printed = aggregate(plots=True)
    assert code == 0
    assert "3 not started" in printed
    assert Path("results/pe/curves.pdf").read_bytes().startswith(b"%PDF")


def test_attention_tiles_go_down_by_layer_and_across_by_head():
    weights = np.random.default_rng(0).random((2, 3, 4, 5), dtype=np.float32)
    figure = attention_figure(weights, ["$\\broken{$", "b", "c", "\n"], list("vwxyz"), "$a^$")
    figure.savefig(io.BytesIO())  # outside our style, dollar signs must still be text
    assert (figure.axes[0].images[0].get_array()[5:9, 12:17] == weights[1, 2]).all()
    assert {"$\\broken{$", "\\n", "z", "layer 2", "head 3"} <= {text.get_text() for text in figure.axes[0].texts}


@pytest.mark.parametrize("history", [[], [{"step": 1, "lr": 0.1, "grad_norm": None, "train_loss": 3.0}]])
def test_a_runs_curves_leave_matplotlib_as_it_was(tmp_path, history):
    before = dict.copy(matplotlib.rcParams)
    plot_run(history, "$a^$", tmp_path / "curves.png")
    assert imread(tmp_path / "curves.png").std() > 0
    assert dict.copy(matplotlib.rcParams) == before


@pytest.mark.slow
def test_a_runs_curves_need_no_heavy_package(tmp_path):
    script = (
        "import sys, pathlib; from attnlab.analysis.plots.run_plots import plot_run;"
        "plot_run([], '', pathlib.Path('c.png'));"
        "sys.exit(sorted({'torch', 'pandas', 'scipy', 'matplotlib.pyplot'} & set(sys.modules)) or 0)"
    )
    source = str(Path(__file__).parents[2] / "src")
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": source}, check=True)


def test_of_many_classes_those_with_the_most_errors_are_shown():
    whole = np.eye(200, dtype=int)
    whole[150, 199] = 5
    cells = [[*at, int(count)] for at, count in np.ndenumerate(whole) if count]
    shown, counts, totals = summed_confusion([{"confusion": whole.tolist()}, {"confusion_cells": cells}], 200)
    assert shown.tolist() == [*range(23), 150, 199]
    assert (counts == 2 * whole[np.ix_(shown, shown)]).all() and totals.tolist() == [2] * 23 + [12, 2]


def test_an_exploded_score_does_not_flatten_the_heat_map(outputs, comparisons):
    scores = {("sin", 1): [6.0], ("sin", 2): [7.0], ("rel", 1): [8.0], ("rel", 2): [2e39]}
    outputs.sweep("grid", {"model.pe": ["sin", "rel"], "model.layers": [1, 2]}, scores, [0], {"task": "lm"})
    ((_, caption, figure),) = KINDS["heatmap"](comparisons()[0], ENGLISH)
    assert figure.axes[0].images[0].get_clim() == (6, 8) and "Orange cells" in caption.say()


@pytest.mark.parametrize("kind", ["comparison", "sensitivity", "cost", "curves"])
def test_an_exploded_score_is_an_arrow_and_leaves_the_scale_to_the_others(outputs, comparisons, kind):
    scores = {1: [6.0, 6.5], 2: [7.0, 7.5], 3: [8.0, 2e39]}
    outputs.sweep("depth", {"model.layers": [*scores]}, scores, [0, 1], {"task": "lm"})
    ((_, caption, figure),) = KINDS[kind](comparisons()[0], ENGLISH)
    axes = figure.axes[-1]
    assert 7 < (axes.get_xlim() if kind == "comparison" else axes.get_ylim())[1] < 9
    assert "An arrow marks" in caption.say()


def test_grey_dots_are_in_the_legend(outputs, comparisons):
    for width in range(1, 16):
        outputs.run(width, settings={"model.d_ff": width})
    ((_, _, figure),) = KINDS["cost"](comparisons("leaderboard")[0], ENGLISH)
    assert figure.legends[0].get_texts()[-1].get_text() == "the other variants (3)"


@pytest.mark.slow
def test_a_link_lies_on_the_dot_of_its_run(outputs, comparisons):
    outputs.sweep("pe", {"model.pe": ["sin", "rel"]}, {"sin": [10, 20, 60], "rel": [30, 55, 35]})
    (found,) = comparisons()
    (plot,) = plots(found, formats=("png", "pdf"), kinds=("comparison",))
    pixels = imread(io.BytesIO(plot.files["png"]))
    by_place = [link.run for link in sorted(plot.links, key=lambda link: link.left)]
    assert by_place == [run.id for run in sorted(found.runs, key=lambda run: run.figures["test_bleu"])]
    for link in plot.links:
        red, _, blue, _ = pixels[int(link.top * pixels.shape[0]), int(link.left * pixels.shape[1]) + 2]
        assert (blue - red > 0.3) if link.run in found.rows[0].ids else (red - blue > 0.3)
