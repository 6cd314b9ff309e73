"""Plots over the course of training, from each run's metrics.jsonl."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.plots.off_scale import arrow_up, limit_of, with_arrows
from attnlab.analysis.plots.panels import Drawn, by_stratum, panels, row_legend
from attnlab.analysis.plots.style import log_scale_if_wide, look
from attnlab.analysis.records.history import read_series
from attnlab.analysis.tables.wording import Message, Words, figure_name

BATCH_KEYS = ("train.batch_size", "train.batch_tokens", "train.accumulate")


def learning_curves(comparison: ComparedRows, words: Words) -> Drawn:
    keys = dict.fromkeys(["train_loss", "validation_loss", f"validation_{comparison.metric}"])
    return _curves(comparison, words, "curves", list(keys))


def optimization(comparison: ComparedRows, words: Words) -> Drawn:
    return _curves(comparison, words, "optimization", ["lr", "grad_norm"])


def x_axis(rows: list[Row]) -> str:
    """Steps of different sizes do not compare; passes over the data do."""
    batches = {tuple(run.config.get(key) for key in BATCH_KEYS) for row in rows for run in row.runs}
    return "epoch" if len(batches) > 1 else "step"


def band(curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """x, mean and standard deviation over the range that all seeds cover, so that each point has the same n."""
    x = curves[0][0]
    x = x[(x >= max(curve[0, 0] for curve in curves)) & (x <= min(curve[0, -1] for curve in curves))]
    values = np.array([np.interp(x, curve[0], curve[1]) for curve in curves])  # (seeds, points)
    return x, values.mean(axis=0), values.std(axis=0, ddof=1) if len(curves) > 1 else None


def _curves(comparison: ComparedRows, words: Words, kind: str, keys: list[str]) -> Drawn:
    for name, subtitle, rows in by_stratum(comparison, kind):
        x = x_axis(rows)
        # A variant with no finished run shows how far its runs came.
        folders = {row: [run.folder for run in row.finished or row.runs] for row in rows}
        curves = {key: _read(folders, x, key) for key in keys}
        curves = {key: by_row for key, by_row in curves.items() if by_row}
        if not curves:
            continue
        figure, every = panels(comparison, words, len(curves), subtitle=subtitle)
        for axes, (key, by_row) in zip(every, curves.items(), strict=True):
            can_explode = key.endswith(("loss", "perplexity", "grad_norm"))
            exploded = _exploded(by_row) if can_explode else []
            for row in (row for row in by_row if row not in exploded):
                _draw(axes, by_row[row], row.style)
            if can_explode:
                log_scale_if_wide(axes)
            for row in exploded:
                axes.set_ylim(axes.get_ylim())  # so that it leaves the panel, and the others keep their room
                for curve in by_row[row]:  # a band would fill the panel
                    _draw(axes, [curve], row.style)
                arrow_up(axes, max(curve[0, -1] for curve in by_row[row]), look(row.style)["color"])
            axes.set(xlabel=words[x], ylabel=figure_name(key, words))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=x == "step", steps=[1, 2, 5, 10]))
        row_legend(figure, comparison, [row for row in rows if any(row in by_row for by_row in curves.values())], words)
        yield name, with_arrows(Message(f"plot.{kind}"), *every), figure


def _exploded(curves: dict[Row, list[np.ndarray]]) -> list[Row]:
    """The rows that end off the scale, and higher than any other row ever was."""
    ends = {row: max(curve[1, -1] for curve in seeds) for row, seeds in curves.items()}
    limit = limit_of(ends.values())
    peaks = [curve[1].max() for row in curves if ends[row] <= limit for curve in curves[row]]
    return [row for row in curves if ends[row] > max(limit, *peaks)]


def _draw(axes: Axes, seeds: list[np.ndarray], style: int) -> None:
    x, mean, spread = band(seeds)
    line = look(style)
    axes.plot(x, mean, markersize=3.5, markevery=max(1, len(x) // 8), **line)
    if spread is not None:
        # A band that reached below zero would show losses that cannot be, and rule out a logarithmic axis.
        floor = np.where(mean > spread, mean - spread, min(curve[1].min() for curve in seeds))
        axes.fill_between(x, floor, mean + spread, color=line["color"], alpha=0.18, linewidth=0)
    for curve in seeds:  # seeds that went on after another had stopped early
        if not len(x) or curve[0, -1] > x[-1]:
            axes.plot(*curve[:, curve[0] >= (x[-1] if len(x) else 0)], color=line["color"], linewidth=0.6)


def _read(folders: dict[Row, list[Path]], x: str, y: str) -> dict[Row, list[np.ndarray]]:
    """A curve for each seed, of the rows that have any."""
    curves: dict[Row, list[np.ndarray]] = {}
    for row, seeds in folders.items():
        for folder in seeds:
            curve = read_series(folder, x, y)
            if curve.size:
                curves.setdefault(row, []).append(curve)
    return curves
