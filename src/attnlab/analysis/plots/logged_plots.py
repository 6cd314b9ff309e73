"""The values of `attnlab.log` and `train.diagnostics`: one plot per name, with one panel per module."""

import math
import re
from collections import defaultdict

import numpy as np
from matplotlib.ticker import MaxNLocator

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.plots.curve_plots import x_axis
from attnlab.analysis.plots.panels import Drawn, by_stratum, panels, row_legend
from attnlab.analysis.plots.style import label, log_scale_if_wide, look
from attnlab.analysis.records.history import logged_keys, read_series
from attnlab.analysis.tables.wording import Message, Words

COLUMNS, MOST_PANELS = 4, 16


def logged_values(comparison: ComparedRows, words: Words) -> Drawn:
    """Every run has its own line, because a mean over seeds would hide the one that diverged."""
    for stem, subtitle, rows in by_stratum(comparison, "logged"):
        x, runs = x_axis(rows), [(row, run) for row in rows for run in row.runs]
        for name, modules in _modules_by_name(rows).items():
            modules = modules[:: math.ceil(len(modules) / MOST_PANELS)]
            title = ", ".join(filter(None, [subtitle, name]))
            figure, every = panels(comparison, words, len(modules), subtitle=title, columns=COLUMNS)
            shown: dict[Row, None] = {}
            for axes, module in zip(every, modules, strict=True):
                for row, run in runs:
                    steps, values = read_series(run.folder, x, f"{name}/{module}")
                    if len(steps):
                        axes.plot(steps, values, markersize=3, markevery=max(1, len(steps) // 6), **look(row.style))
                        shown[row] = None
                    if len(steps) and run.status == "diverged":
                        axes.plot(steps[-1], values[-1], "x", color=look(row.style)["color"], markersize=9)
                axes.set(xlabel=words[x], title=label(module, 36))
                axes.xaxis.set_major_locator(MaxNLocator(4, integer=x == "step", steps=[1, 2, 5, 10]))
                if np.isfinite(axes.dataLim.y0):
                    log_scale_if_wide(axes)
            for axes in every[::COLUMNS]:
                axes.set_ylabel(label(name, 32))
            row_legend(figure, comparison, [row for row in rows if row in shown], words)
            yield f"{stem}-" + re.sub(r"[^\w.-]", "_", name)[:80], Message("plot.logged", {"name": name}), figure


def _modules_by_name(rows: list[Row]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for key in dict.fromkeys(key for row in rows for run in row.runs for key in logged_keys(run.folder)):
        name, _, module = key.partition("/")
        found[name].append(module)
    return found
