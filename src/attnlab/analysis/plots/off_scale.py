"""Scores that have exploded. On the same axis they would flatten all others, so they are arrows at its edge."""

import math
from collections.abc import Iterable

from matplotlib.axes import Axes

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.tables.wording import Message

TIMES_THE_BEST = 10


def limit_of(scores: Iterable[float | None]) -> float:
    """The largest that is drawn, where lower is better. Beside a loss near zero, an ordinary one is no outlier."""
    known = [score for score in scores if score is not None]
    return TIMES_THE_BEST * max(min(known, default=1), 1)


def score_limit(comparison: ComparedRows) -> float:
    if comparison.direction == "higher":
        return math.inf
    runs = [run for row in comparison.rows + comparison.discarded for run in row.finished]
    return limit_of(run.figures.get(f"test_{comparison.metric}") for run in runs)


def arrow_up(axes: Axes, x: float, colour: str) -> None:
    axes.update_datalim([(x, 1)], updatey=False)
    _arrow(axes, (x, 1), ("data", "axes fraction"), (0, -16), colour)


def arrow_right(axes: Axes, y: float, colour: str) -> None:
    _arrow(axes, (1, y), ("axes fraction", "data"), (-16, 0), colour)


def with_arrows(caption: Message, *every: Axes) -> Message:
    has_arrows = any(text.get_gid() == "off scale" for axes in every for text in axes.texts)
    return Message("plot.arrows", {"caption": caption}) if has_arrows else caption


def _arrow(axes: Axes, tip: tuple[float, float], units: tuple[str, str], tail: tuple[int, int], colour: str) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", tip, tail, units, "offset points", style, annotation_clip=False, gid="off scale")
