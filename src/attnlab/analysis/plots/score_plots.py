"""Plots of final scores."""

import math
import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from attnlab.analysis.compare.comparison import ComparedRows, Row, describe
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.plots.links import link
from attnlab.analysis.plots.off_scale import arrow_right, arrow_up, limit_of, score_limit, with_arrows
from attnlab.analysis.plots.panels import Drawn, by_stratum, grid, legend, panels, row_legend
from attnlab.analysis.plots.style import COLOURS, DASHES, label, log_scale, look
from attnlab.analysis.tables.findings import verdict
from attnlab.analysis.tables.numbers import show_number
from attnlab.analysis.tables.wording import Message, Words, figure_name
from attnlab.verdicts.stats import Summary

NAMED = 12  # variants in a legend of quality against cost; the rest are grey


def comparison_plot(comparison: ComparedRows, words: Words) -> Drawn:
    score, rows = f"test_{comparison.metric}", [row for stratum in comparison.strata for row in stratum]
    if not comparison.rankings:
        return
    names = [label(row.name) for row in rows]
    size = (5.4 + 0.07 * max(map(len, names)), min(1.3 + 0.34 * len(rows), 100))
    figure, (axes,) = panels(comparison, words, size=size)
    limit = score_limit(comparison)
    for y, row in enumerate(rows):
        summary = row.summary(score)
        if summary:
            offsets = np.linspace(-0.17, 0.17, row.n) if row.n > 1 else np.zeros(1)  # equal scores stay apart
            dots = [value if value <= limit else math.nan for value in summary.values]
            axes.plot(dots, y + offsets, **look(row.style) | {"linestyle": ""}, markersize=5, alpha=0.85)
            if summary.mean <= limit:
                axes.plot([summary.mean] * 2, [y - 0.33, y + 0.33], color="#333333")
            for run, value, offset in zip(row.finished, summary.values, offsets, strict=True):
                link(axes, value, y + offset, run)
                if value > limit:
                    arrow_right(axes, y + offset, look(row.style)["color"])
        if row.verdict:
            axes.text(1.02, y, verdict(row, words), va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(rows)), names)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=_score_label(comparison, words))
    axes.grid(axis="y", visible=False)
    yield "comparison", with_arrows(Message("plot.comparison", {"metric": comparison.metric}), axes), figure


def difference_plot(comparison: ComparedRows, words: Words) -> Drawn:
    """For seed=auto. Where the seeds move all rows together, the scores alone would hide a sure difference."""
    rows = [
        row for stratum in comparison.strata for row in stratum if row.judgement.is_paired and row.judgement.interval
    ]
    if not rows:
        return
    names = [label(row.name) for row in rows]
    is_share, margin = comparison.scale.is_relative, comparison.scale.margin
    limit = score_limit(comparison)
    figure, (axes,) = panels(
        comparison, words, size=(5.4 + 0.07 * max(map(len, names)), min(1.5 + 0.34 * len(rows), 100))
    )
    for y, row in enumerate(rows):
        shown = row.judgement.shown
        assert shown and shown.interval
        middle, (low, high) = shown.value, shown.interval
        style = look(row.style) | {"linestyle": ""}
        if middle > 0 and (row.mean(f"test_{comparison.metric}") or 0) > limit:
            arrow_right(axes, y, style["color"])
        else:
            axes.errorbar(middle, y, xerr=[[middle - low], [high - middle]], markersize=5, capsize=3, **style)
        link(axes, middle, y, row.finished[0])
        axes.text(1.02, y, verdict(row, words), va="center", transform=axes.get_yaxis_transform())
    axes.axvline(0, color="#333333", linewidth=1)
    if margin:
        axes.axvspan(1 / (1 + margin) - 1 if is_share else -margin, margin, color="#dddddd", zorder=0)
        if max(np.abs(axes.dataLim.intervalx)) > 20 * margin:  # a huge difference must not squeeze the others flat
            axes.set_xscale("symlog", linthresh=2.5 * margin, linscale=1.5)
            ticks = [sign * margin * times for sign in (-1, 1) for times in (1, 5, 25, 100, 1000)]
            axes.set_xticks([0, *(tick for tick in ticks if axes.get_xlim()[0] <= tick <= axes.get_xlim()[1])])
            axes.minorticks_off()
    axes.xaxis.set_major_formatter(lambda x, _: f"{100 * x:g}%" if is_share else f"{x:g}")
    axes.set_yticks(range(len(rows)), names)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"{words['difference']}: {_score_label(comparison, words)}")
    axes.grid(axis="y", visible=False)
    yield "differences", with_arrows(Message("plot.differences", {"metric": comparison.metric}), axes), figure


def sensitivity(comparison: ComparedRows, words: Words) -> Drawn:
    """For each numeric column, a line for each combination of the other columns."""
    score = f"test_{comparison.metric}"
    rows = comparison.rows + comparison.discarded
    if len(comparison.rankings) != 1:
        return
    limit = score_limit(comparison)
    for key in comparison.columns:
        values = {row.labels[key] for row in rows}
        shown = rows if key == comparison.chosen else comparison.rows
        if len(values) < 2 or not all(type(value) in (int, float) for value in values):
            continue
        figure, (axes,) = panels(comparison, words)
        others = [column for column in comparison.columns if column not in (key, comparison.chosen)]
        entries = {}
        for number, line in enumerate(grouped(shown, lambda row: tuple(row.labels[other] for other in others))):  # noqa: B023
            line.sort(key=lambda row: row.labels[key])
            # Colour belongs to the variant: to the points where the x axis is what is compared, else to the line.
            along = key == comparison.compared
            style: dict[str, Any] = {"color": "#555555", "marker": ""} if along else look(line[0].style)
            if along or len(others) > 1:
                style["linestyle"] = DASHES[number % len(DASHES)]
            points = {row.labels[key]: None if row.counts["diverged"] else row.summary(score) for row in line}
            error_bars(axes, points, style, limit)
            for row in line:
                if row.counts["diverged"]:
                    height = 0.03 + 0.04 * (number % 5)  # at the bad edge of the panel
                    at = row.labels[key], 1 - height if comparison.direction == "lower" else height
                    axes.plot(*at, "x", color=look(row.style)["color"], transform=axes.get_xaxis_transform())
                elif row.summary(score):
                    link(axes, row.labels[key], row.mean(score), row.finished[0])
                    if along and (row.mean(score) or 0) <= limit:
                        axes.plot(row.labels[key], row.mean(score), **look(row.style), zorder=3)
            if others:
                entries[describe({other: line[0].labels[other] for other in others})] = style
        if any(row.counts["diverged"] for row in shown):
            entries[words["diverged"]] = {"color": "#555555", "marker": "x", "linestyle": ""}
        if min(values) > 0 and (key.endswith(".lr") or max(values) >= 8 * min(values)):
            log_scale(axes, "x")
        ticks_at(axes, sorted(values))
        axes.set(xlabel=label(key), ylabel=_score_label(comparison, words))
        if entries:
            legend(figure, entries)
        caption = Message("plot.sensitivity", {"metric": comparison.metric, "key": key})
        yield "sensitivity-" + re.sub(r"[^\w.]", "_", key), with_arrows(caption, axes), figure


def heat_map(comparison: ComparedRows, words: Words) -> Drawn:
    rows, score = comparison.rows + comparison.discarded, f"test_{comparison.metric}"
    values = {key: list(dict.fromkeys(row.labels[key] for row in rows)) for key in comparison.columns}
    values = {key: _in_order(labels) for key, labels in values.items() if len(labels) > 1}
    if len(values) != 2 or len(comparison.rankings) != 1:
        return
    (down, ys), (across, xs) = values.items()
    means = np.full((len(ys), len(xs)), np.nan)
    texts = dict.fromkeys(np.ndindex(means.shape), "–")  # a blank cell would look like the lowest score
    for row in rows:
        at = ys.index(row.labels[down]), xs.index(row.labels[across])
        if row.counts["diverged"]:
            texts[at] = words["diverged"]
        elif row.summary(score):
            means[at], texts[at] = row.mean(score), show_number(row.mean(score), score)
    if np.isnan(means).all():
        return
    figure, (axes,) = panels(comparison, words, size=(max(6, 2.6 + 0.75 * len(xs)), max(3, 1.4 + 0.45 * len(ys))))
    is_lower, best = comparison.direction == "lower", np.nanmin(means)
    on_scale = means[means <= (limit_of([best]) if is_lower else np.inf)]
    is_cut = on_scale.size < np.isfinite(means).sum()  # an exploded score would give all the others one colour
    colours = colormaps["Blues_r" if is_lower else "Blues"].with_extremes(over=COLOURS[1])
    image = grid(axes, means, texts, xs, ys, cmap=colours, vmin=best, vmax=on_scale.max())
    for row in (row for row in rows if row.runs):
        link(axes, xs.index(row.labels[across]), ys.index(row.labels[down]), row.runs[0])
    axes.set(xlabel=label(across), ylabel=label(down))
    figure.colorbar(image, label=figure_name(score, words), extend="max" if is_cut else "neither")
    caption = Message("plot.heatmap", {"metric": comparison.metric})
    yield "heatmap", Message("plot.off scale", {"caption": caption}) if is_cut else caption, figure


def _in_order(labels: list[Any]) -> list[Any]:
    return sorted(labels) if all(type(value) in (int, float) for value in labels) else labels


def cost(comparison: ComparedRows, words: Words) -> Drawn:
    if len(comparison.rankings) != 1 or len(comparison.rankings[0]) < 2:
        return
    rows = comparison.rankings[0]
    score, named = f"test_{comparison.metric}", set(rows[:NAMED])
    figure, every = panels(comparison, words, 2)
    limit = score_limit(comparison)
    entries = {}
    for number, row in enumerate(row for row in comparison.rows if row in named):
        style = look(row.style) | {"linestyle": ""}
        if comparison.compared and len(comparison.strata) > 1:  # the colour alone does not tell these apart
            style["marker"] = look(number)["marker"]
        suffix = f": {words['diverged']}" if row.counts["diverged"] else ""
        entries[row.name + suffix] = style
        for axes, name in zip(every, ("parameters", "train_seconds"), strict=True):
            x = comparison.figure(row, name)
            if x is not None:
                error_bars(axes, {x: row.summary(score)}, style, limit)
    for axes, name in zip(every, ("parameters", "train_seconds"), strict=True):
        rest = np.array([(comparison.figure(row, name), row.mean(score)) for row in rows[NAMED:]], dtype=float)
        xs, ys = rest.reshape(-1, 2).T
        axes.plot(xs[ys <= limit], ys[ys <= limit], ".", color="#aaaaaa", zorder=1)
        for x in xs[(ys > limit) & np.isfinite(xs)]:
            arrow_up(axes, x, "#aaaaaa")
        for row in reversed(rows):
            link(axes, comparison.figure(row, name), row.mean(score), row.finished[0])
        if 0 < axes.dataLim.x0 < axes.dataLim.x1 / 100:
            log_scale(axes, "x")
        else:  # from zero, so that a difference of one per cent does not fill the panel
            axes.set_xlim(0, 1.1 * max(axes.dataLim.x1, 1e-3))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel=words[name], ylabel=figure_name(score, words))
    every[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    others = rows[NAMED:]
    if others:
        name = Message("other variants", {"count": len(others)}).say(words)
        entries[name] = {"color": "#aaaaaa", "marker": ".", "linestyle": ""}
    legend(figure, entries)
    yield "cost", with_arrows(Message("plot.cost", {"metric": comparison.metric}), *every), figure


def context_lengths(comparison: ComparedRows, words: Words) -> Drawn:
    for name, subtitle, stratum in by_stratum(comparison, "context"):
        scores = {row: _by_context(row) for row in stratum if row.finished}
        lines = {row: points for row, points in scores.items() if len(points) > 1}
        if lines:
            figure, (axes,) = panels(comparison, words, subtitle=subtitle)
            limit = limit_of(row.mean("test_loss") for row in lines)
            for row, points in lines.items():
                row_line(axes, row, points, limit)
            log_scale(axes, "x")
            ticks_at(axes, sorted({length for points in lines.values() for length in points}))
            axes.set(xlabel=words["context"], ylabel=figure_name("test_loss", words))
            row_legend(figure, comparison, list(lines), words)
            yield name, with_arrows(Message("plot.context"), axes), figure


def _by_context(row: Row) -> dict[float, Summary | None]:
    run = row.finished[0]
    found = (re.fullmatch(r"test_loss_at_(\d+)", name) for name in run.figures)
    names = {int(match[1]): match[0] for match in found if match}
    names.setdefault(run.config.get("data.max_length", 1), "test_loss")
    return {length: row.summary(names[length]) for length in sorted(names)}


def row_line(axes: Axes, row: Row, points: dict[float, Summary | None], limit: float = math.inf) -> None:
    error_bars(axes, points, look(row.style), limit)
    for x, summary in points.items():
        if summary:
            link(axes, x, summary.mean, row.finished[0])


def error_bars(axes: Axes, points: dict[float, Summary | None], style: dict[str, Any], limit: float) -> None:
    """A point without a score leaves a gap in the line. So does one above `limit`."""
    means = np.array([summary and summary.mean for summary in points.values()], dtype=float)
    spreads = np.array([summary and summary.std for summary in points.values()], dtype=float)
    for x in np.array(list(points))[means > limit]:
        arrow_up(axes, x, style["color"])
    means[means > limit] = np.nan
    axes.errorbar(list(points), means, np.nan_to_num(spreads), markersize=5, elinewidth=1, **style)


def ticks_at(axes: Axes, values: list[float]) -> None:
    axes.update_datalim([(value, 1) for value in values], updatey=False)
    shown = values[:: -(-len(values) // 10)]
    axes.set_xticks(shown, [f"{value:g}" for value in shown])
    axes.minorticks_off()


def _score_label(comparison: ComparedRows, words: Words) -> str:
    return f"{figure_name(f'test_{comparison.metric}', words)} ({words[comparison.direction]})"
