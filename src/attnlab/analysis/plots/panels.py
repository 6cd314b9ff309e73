"""What the plots of a comparison share: a row of panels, its title, its legend and a heat map."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from attnlab.analysis.compare.comparison import ComparedRows, Row, describe
from attnlab.analysis.plots.style import label, look
from attnlab.analysis.tables.findings import title, verdict
from attnlab.analysis.tables.wording import Message, Words
from attnlab.config.build import show

Drawn = Iterator[tuple[str, Message, Figure]]  # a file's name, a caption and the figure


def panels(
    comparison: ComparedRows,
    words: Words,
    count: int = 1,
    size: tuple[float, float] | None = None,
    subtitle: str = "",
    columns: int | None = None,
) -> tuple[Figure, list[Any]]:
    across = min(count, columns or count)
    down = -(-count // across)
    figure = Figure(figsize=size or (max(6.0, 3.3 * across), 1.1 + 2.4 * down), layout="constrained")
    heading = title(comparison).say(words) + (f": {subtitle}" if subtitle else "")
    figure.suptitle(label(heading, int(12 * figure.get_figwidth())), size=10)
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]


def by_stratum(comparison: ComparedRows, name: str) -> Iterator[tuple[str, str, list[Row]]]:
    """A file name, a subtitle and the rows, for each set of rows that share a baseline."""
    strata = comparison.strata
    for number, rows in enumerate(strata, 1):
        subtitle = describe({key: rows[0].labels[key] for key in comparison.within})
        yield (name if len(strata) == 1 else f"{name}-{number}"), subtitle, rows


def short_name(comparison: ComparedRows, row: Row, words: Words) -> str:
    """A row's name within its stratum. A curve or a mean of the surviving seeds says that others diverged."""
    name = describe({key: row.labels[key] for key in (comparison.compared, comparison.chosen) if key}) or row.name
    return f"{name}: {verdict(row, words)}" if row.verdict == "diverged" else name


def legend(figure: Figure, entries: dict[str, dict[str, Any]]) -> None:
    """Under the panels, where it hides no data. `entries` maps a name to the look of its line."""
    names = [label(name, 72) for name in entries]
    columns = max(1, min(len(names), int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, names))))))
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(names) - 1) // columns))
    handles = [Line2D([], [], markersize=4.5, **style) for style in entries.values()]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, handlelength=2.8)


def row_legend(figure: Figure, comparison: ComparedRows, rows: list[Row], words: Words) -> None:
    legend(figure, {short_name(comparison, row, words): look(row.style) for row in rows})


def grid(axes: Axes, values: np.ndarray, texts: dict[Any, str], xs: list[Any], ys: list[Any], **colours: Any) -> Any:
    """A heat map with a text in each cell."""
    image = axes.imshow(values, aspect="auto", interpolation="none", **colours)
    for (y, x), text in texts.items():
        red, green, blue, opacity = image.to_rgba(values)[y, x]
        axes.text(x, y, text, ha="center", va="center", color="w" if opacity and red + green + blue < 1.5 else "k")
    names = [label(show(value), 24) for value in xs]
    slanted: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 8 else {}
    axes.set_xticks(range(len(xs)), names, **slanted)
    axes.set_yticks(range(len(ys)), [label(show(value), 24) for value in ys])
    axes.grid(False)
    return image
