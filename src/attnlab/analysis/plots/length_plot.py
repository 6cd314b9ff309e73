"""A diagnostic task's score against the length of its examples."""

from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.lengths import by_length, length_metric, training_length
from attnlab.analysis.plots.panels import Drawn, by_stratum, legend, panels, short_name
from attnlab.analysis.plots.score_plots import row_line, ticks_at
from attnlab.analysis.plots.style import log_scale, look
from attnlab.analysis.tables.wording import Message, Words, figure_name

MARK: dict[str, Any] = {"color": "#555555", "linestyle": ":", "linewidth": 1}


def score_by_length(comparison: ComparedRows, words: Words) -> Drawn:
    metric = length_metric(comparison)
    for name, subtitle, rows in by_stratum(comparison, "lengths"):
        scores = {row: by_length(row, metric) for row in rows}
        lines = {row: points for row, points in scores.items() if points}
        if not lines:
            continue
        figure, (axes,) = panels(comparison, words, subtitle=subtitle)
        for row, points in lines.items():
            row_line(axes, row, points)
        for length in set(map(training_length, lines)):
            axes.axvline(length, **MARK)
        lengths = sorted({length for points in lines.values() for length in points})
        if lengths[-1] >= 4 * lengths[0]:
            log_scale(axes, "x")
        ticks_at(axes, lengths)
        axes.set(xlabel=words["length"], ylabel=figure_name(f"test_{metric}", words), ylim=(-0.03, 1.03))
        entries = {short_name(comparison, row, words): look(row.style) for row in lines}
        legend(figure, entries | {words["training length"]: MARK})
        yield name, Message("plot.lengths", {"metric": metric}), figure
