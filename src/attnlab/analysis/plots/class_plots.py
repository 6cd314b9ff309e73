"""Plots of classifiers."""

import logging

import numpy as np

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.plots.panels import Drawn, by_stratum, grid, panels, short_name
from attnlab.analysis.plots.style import label, look
from attnlab.analysis.records.confusion import summed_confusion
from attnlab.analysis.tables.numbers import show_number
from attnlab.analysis.tables.wording import Message, Words, figure_name
from attnlab.runs.stored_run import HELD_OUT

log = logging.getLogger(__name__)


def bars(comparison: ComparedRows, words: Words) -> Drawn:
    """From zero, which suits a share. The comparison plot is the one that shows small differences."""
    if comparison.metric not in ("accuracy", "macro_f1") or len(comparison.rankings) != 1:
        return
    scored = set(comparison.rankings[0])
    for name, subtitle, stratum in by_stratum(comparison, "bars"):
        rows = [row for row in stratum if row in scored]
        if len(rows) < 2:
            continue
        size = (8, min(1.3 + 0.34 * len(rows), 100))
        figure, every = panels(comparison, words, len(HELD_OUT), size, subtitle)
        for axes, split in zip(every, HELD_OUT, strict=True):
            score = f"{split}_{comparison.metric}"
            scores = list(filter(None, (row.summary(score) for row in rows)))
            means = [summary.mean for summary in scores]
            spreads = [summary.std or 0 for summary in scores]
            drawn = axes.barh(range(len(rows)), means, xerr=spreads, color=[look(row.style)["color"] for row in rows])
            axes.bar_label(drawn, [show_number(mean, score) for mean in means], padding=3, size=8)
            axes.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 6), xlabel=figure_name(score, words), yticks=[])
            axes.invert_yaxis()
        every[0].set_yticks(range(len(rows)), [label(short_name(comparison, row, words)) for row in rows])
        every[0].grid(axis="y", visible=False)
        yield name, Message("plot.bars", {"metric": comparison.metric}), figure


def confusion(comparison: ComparedRows, words: Words) -> Drawn:
    """Of the variant that is best on validation."""
    for number, row in enumerate(comparison.winners, 1):
        if not row.finished[0].classifies:
            continue
        try:
            classes = list(row.finished[0].data["labels"])
            shown, counts, totals = summed_confusion(
                [run.record["details"]["test"] for run in row.finished], len(classes)
            )
        except (KeyError, IndexError, TypeError, ValueError) as error:
            log.warning("No confusion matrix for %s and its other seeds: %s is wrong.", row.finished[0].folder, error)
            continue
        true = words["true class"]
        if len(shown) < len(classes):
            true = words["true class, most errors"].format(n=len(shown), total=len(classes))
        classes = [classes[index] for index in shown]
        side = min(3.4 + 0.4 * len(classes), 14)
        figure, (axes,) = panels(comparison, words, size=(side + 1, side), subtitle=short_name(comparison, row, words))
        texts = {at: f"{count:,}" for at, count in np.ndenumerate(counts) if len(classes) <= 25}
        shares = counts / np.maximum(totals[:, None], 1)
        grid(axes, shares, texts, classes, classes, cmap="Blues", vmin=0, vmax=1)
        # The picture is often pasted without its caption, and a sum over seeds looks like a larger test set.
        predicted = words["predicted class, summed"].format(n=row.n) if row.n > 1 else words["predicted class"]
        axes.set(xlabel=predicted, ylabel=true)
        caption = Message("plot.confusion", {"variant": row.name, "n": row.n})
        yield ("confusion" if number == 1 else f"confusion-{number}"), caption, figure
