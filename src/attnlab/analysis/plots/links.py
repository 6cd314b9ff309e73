"""Which run a point of a plot stands for, so that the results page can link to it."""

from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from attnlab.runs.stored_run import StoredRun


@dataclass(frozen=True)
class Link:
    run: str  # its id
    left: float  # as shares of the figure's width and height
    top: float


class _Anchor(Artist):
    """Draws nothing."""

    def __init__(self, x: float, y: float, run: StoredRun) -> None:
        super().__init__()
        self.point, self.run = (x, y), run.id
        self.set_in_layout(False)


def link(axes: Axes, x: float | None, y: float | None, run: StoredRun) -> None:
    if x is not None and y is not None:
        axes.add_artist(_Anchor(x, y, run))


def links(figure: Figure) -> list[Link]:
    """Of a figure that has been rendered, since its layout is not known before."""
    found = []
    for anchor in figure.findobj(_Anchor):
        assert anchor.axes
        within = (anchor.get_transform() - anchor.axes.transAxes).transform(anchor.point)
        # A score that is off the scale is drawn at the edge.
        x, y = (anchor.axes.transAxes - figure.transFigure).transform(within.clip(0, 1))
        found.append(Link(anchor.run, float(x), 1 - float(y)))
    return found
