"""The history of an idea: the effect of each attempt, in order."""

from matplotlib.ticker import MaxNLocator

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.history import idea_name
from attnlab.analysis.plots.links import link
from attnlab.analysis.plots.panels import Drawn, legend, panels
from attnlab.analysis.plots.style import COLOURS
from attnlab.analysis.tables.wording import Message, Words, figure_name
from attnlab.verdicts.verdict import Estimate

LOOKS = {
    "history.confirmed": {"color": COLOURS[2], "marker": "o"},
    "history.not confirmed": {"color": COLOURS[1], "marker": "X"},
    "history.other": {"color": COLOURS[0], "marker": "o", "markerfacecolor": "white"},
}
KIND_BY_CONFIRMATION = dict(zip((True, False, None), LOOKS, strict=True))


def history_plot(comparison: ComparedRows, words: Words) -> Drawn:
    for number, history in enumerate(comparison.histories, 1):
        measured = [row for row in history if row.judgement.difference]
        if not measured:
            continue
        idea = idea_name(history)
        figure, (axes,) = panels(comparison, words, subtitle=idea)
        is_share = all(row.judgement.relative for row in measured)  # listed seeds give no shares
        entries = {}
        for row in measured:
            effect = _effect(row, is_share)
            low, high = effect.interval or (effect.value, effect.value)
            first = row.judgement.first_stage
            kind = KIND_BY_CONFIRMATION[row.judgement.is_confirmed if first and first.word == "better" else None]
            entries[words[kind]] = LOOKS[kind] | {"linestyle": ""}
            errors = [[effect.value - low], [high - effect.value]]
            axes.errorbar(_number(row), effect.value, errors, markersize=6, capsize=3, **entries[words[kind]])
            link(axes, _number(row), effect.value, row.finished[0])
        current = _number(next(row for row in history if not row.is_replaced))
        axes.axvspan(current - 0.3, current + 0.3, color="#eeeeee", zorder=0)
        axes.text(current, 1.01, words["version.current"], ha="center", transform=axes.get_xaxis_transform())
        axes.axhline(0, color="#333333", linewidth=1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if is_share:
            axes.yaxis.set_major_formatter(lambda y, _: f"{100 * y:g}%")
        axes.set_xlim(_number(history[0]) - 0.5, _number(history[-1]) + 0.5)
        score = figure_name(f"test_{comparison.metric}", words)
        axes.set(xlabel=words["attempt"], ylabel=f"{words['difference']}: {score}")
        legend(figure, entries)
        direction = Message(comparison.direction)
        caption = Message("plot.history", {"idea": idea, "metric": comparison.metric, "direction": direction})
        yield f"history-{number}", caption, figure


def _number(row: Row) -> int:
    assert row.attempt
    return row.attempt.number


def _effect(row: Row, is_share: bool) -> Estimate:
    effect = row.judgement.relative if is_share else row.judgement.difference
    assert effect
    return effect
