"""The plots of one run. Every run imports this, so it needs neither pandas nor SciPy."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from attnlab.analysis.plots.style import COLOURS, fonts, label, log_scale_if_wide, plot_style, render
from attnlab.analysis.records.history import series
from attnlab.analysis.tables.wording import ENGLISH, Words

LONGEST_SIDE = 20  # inches, of all the maps together


def plot_run(history: list[dict[str, Any]], title: str, path: Path) -> None:
    """A run's curves.png: training and validation loss, learning rate and gradient norm."""
    with plot_style():
        figure = Figure(figsize=(10.5, 3.2))
        # Fixed margins, as a layout engine would double the time.
        loss, rate, norm = figure.subplots(
            1, 3, gridspec_kw={"left": 0.06, "right": 0.98, "bottom": 0.15, "top": 0.81, "wspace": 0.27}
        )
        for axes, key, name in ((loss, "train_loss", "loss"), (rate, "lr", None), (norm, "grad_norm", None)):
            steps, values = series(history, "step", key)
            axes.plot(steps, values, color=COLOURS[0], marker="." if len(steps) < 10 else "", label="training")
            axes.set_xlabel("step")
            axes.set_title(name or ENGLISH[key], y=1)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.locator_params(axis="y", nbins=5)
        loss.plot(*series(history, "step", "validation_loss"), "o--", color=COLOURS[1], ms=3.5, label="validation")
        loss.legend(loc="upper right")
        log_scale_if_wide(loss)
        log_scale_if_wide(norm)
        figure.suptitle(label(title, 110))
        path.write_bytes(render(figure, "png"))


def attention_title(kind: str, words: Words = ENGLISH) -> str:
    """A row has the token that the decoder reads, so an alignment looks shifted unless the title explains it."""
    return words["attention.cross rows" if kind == "cross" else f"attention.{kind}"]


def attention_figure(
    weights: np.ndarray,
    queries: list[str],
    keys: list[str],
    title: str,
    words: Words = ENGLISH,
    layer_names: list[str] | None = None,
) -> Figure:
    """A heat map for each layer (down) and head (across) of `weights`: (layers, heads, queries, keys)."""
    layers, heads, height, width = weights.shape
    if (height, width) != (len(queries), len(keys)) or not weights.size:
        raise ValueError(f"weights of shape {weights.shape} do not fit {len(queries)} queries and {len(keys)} keys")
    layer_names = layer_names or [str(layer + 1) for layer in range(layers)]
    # All maps are tiles of one image, which draws many times faster than a pair of axes each.
    gap = max(1, max(height, width) // 16)
    tiles = np.pad(weights.astype(np.float32), ((0, 0), (0, 0), (0, gap), (0, gap)), constant_values=np.nan)
    image = tiles.transpose(0, 2, 1, 3).reshape(layers * (height + gap), heads * (width + gap))[:-gap, :-gap]

    cell = min(0.3, max(0.125, 1.7 / max(height, width)), LONGEST_SIDE / max(image.shape))  # inches
    points = min(7, max(4, 64 * cell))  # a token's font size; where even the smallest is too large, some are skipped
    every = math.ceil(points / 64 / cell - 1e-6)
    queries, keys = ([label(token, 14) for token in tokens] for tokens in (queries, keys))
    left, bottom = (0.2 + points / 100 * max(map(_width, tokens)) for tokens in (queries, keys))
    across, down = image.shape[1] * cell, image.shape[0] * cell
    size = np.array([max(left + across + 1.0, 0.085 * _width(label(title, 90)) + 0.3), bottom + down + 0.65])
    figure = Figure(figsize=tuple(size))

    def place(*inches: float) -> Any:
        return figure.add_axes(tuple(np.array(inches) / np.tile(size, 2)))

    axes, scale = place(left, bottom, across, down), place(left + across + 0.4, bottom, 0.12, min(down, 1.6))
    # Stated for each text, because the caller draws this figure outside `plot_style`.
    font: Any = {"fontfamily": fonts(), "parse_math": False, "usetex": False}
    # One scale for all maps, so that they compare; its square root keeps spread-out attention visible.
    shown = axes.imshow(image, cmap="viridis", norm=PowerNorm(0.5, 0, 1), interpolation="none", aspect="auto")
    axes.set_axis_off()
    for layer, number in zip(range(layers), layer_names, strict=True):
        top = layer * (height + gap)
        for at in range(0, height, every):
            axes.text(-0.5 - 0.04 / cell, top + at, queries[at], ha="right", va="center", size=points, **font)
        name, right = words["layer"].format(number=number), image.shape[1] - 0.5 + 0.06 / cell
        axes.text(right, top + (height - 1) / 2, name, va="center", rotation=270, size=9, **font)
    turn = 90 if max(map(len, keys)) > 1 else 0
    for head in range(heads):
        start, below = head * (width + gap), image.shape[0] - 0.5 + 0.04 / cell
        for at in range(0, width, every):
            axes.text(start + at, below, keys[at], ha="center", va="top", rotation=turn, size=points, **font)
        name = words["head"].format(number=head + 1)
        axes.text(start + (width - 1) / 2, -0.5 - 0.06 / cell, name, ha="center", size=9, **font)
    figure.colorbar(shown, cax=scale, ticks=[0, 0.1, 0.5, 1]).ax.tick_params(labelsize=7)
    figure.suptitle(label(title, 90), y=1 - 0.1 / size[1], size=10, **font)
    return figure


def _width(text: str) -> int:
    """In Latin letters; a Chinese character takes two."""
    return len(text) + sum(char > "\u2e7f" for char in text)
