"""A ladder's loss against its compute."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from attnlab.analysis.compare.comparison import ComparedRows, Row, describe
from attnlab.analysis.compare.ladders import lines
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.plots.links import link
from attnlab.analysis.plots.panels import Drawn, legend, panels
from attnlab.analysis.plots.style import log_scale, look
from attnlab.analysis.tables.wording import Message, Words, figure_name
from attnlab.verdicts.ladder import Cost, flops_of, loss_metric


def loss_against_compute(comparison: ComparedRows, words: Words) -> Drawn:
    """One plot for the variants that share a baseline."""
    conditions = [key for key in comparison.within if key != comparison.ladder]
    groups = grouped(lines(comparison), lambda line: tuple(line[0].labels[key] for key in conditions))
    for number, group in enumerate(groups, 1):
        # The mean of the seeds that did not diverge would flatter a row.
        shown = [[row for row in line if row.finished and row.can_win] for line in group]
        shown = [line for line in shown if line]
        runs = [run for line in shown for row in line for run in row.finished]
        loss = loss_metric(runs, comparison.metric)
        flops = flops_of(runs)
        if not loss or not all(map(flops, runs)):
            continue
        subtitle = describe({key: group[0][0].labels[key] for key in conditions})
        figure, (axes,) = panels(comparison, words, size=(6.0, 4.2), subtitle=subtitle)
        for line in shown:
            _draw(axes, line, flops, f"test_{loss}")
        _log_axes(axes)
        axes.set(xlabel=words["train_flops"], ylabel=figure_name(f"test_{loss}", words))
        key = str(comparison.compared)
        legend(figure, {describe({key: line[0].labels.get(key)}): look(line[0].style) for line in shown})
        yield ("ladder" if len(groups) == 1 else f"ladder-{number}"), Message("plot.ladder", {"metric": loss}), figure


def _draw(axes: Axes, line: list[Row], flops: Cost, score: str) -> None:
    costs = [np.mean([flops(run) for run in row.finished]) for row in line]
    losses = [np.array([run.figures[score] for run in row.finished], dtype=float) for row in line]
    style = look(line[0].style)
    axes.plot(costs, [seeds.mean() for seeds in losses], markersize=4.5, **style)
    lowest = [seeds.min() for seeds in losses]
    highest = [seeds.max() for seeds in losses]
    axes.fill_between(costs, lowest, highest, color=style["color"], alpha=0.22, linewidth=0)
    for row, cost, seeds in zip(line, costs, losses, strict=True):
        link(axes, float(cost), float(seeds.mean()), row.finished[0])


def _log_axes(axes: Axes) -> None:
    """A ladder spans about one power of ten, and its losses much less, so the usual ticks would be too few."""
    log_scale(axes, "x")
    log_scale(axes, "y")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(MaxNLocator(6) if high < 10 * low else LogLocator(subs=(1, 2, 5)))
    axes.minorticks_off()
