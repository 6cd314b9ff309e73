"""All the plots of a comparison, as files in memory."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure
from matplotlib.text import Text

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.ladders import top_rung
from attnlab.analysis.plots import class_plots, curve_plots, length_plot, logged_plots, probes, score_plots
from attnlab.analysis.plots.history_plot import history_plot
from attnlab.analysis.plots.ladder_plot import loss_against_compute
from attnlab.analysis.plots.links import Link, links
from attnlab.analysis.plots.style import plot_style, render
from attnlab.analysis.tables.wording import ENGLISH, Words

# Each takes a comparison and the words, and yields (name, caption, figure) for as many plots as apply.
KINDS = {
    "ladder": loss_against_compute,
    "comparison": score_plots.comparison_plot,
    "differences": score_plots.difference_plot,
    "history": history_plot,
    "curves": curve_plots.learning_curves,
    "sensitivity": score_plots.sensitivity,
    "heatmap": score_plots.heat_map,
    "context": score_plots.context_lengths,
    "lengths": length_plot.score_by_length,
    "bars": class_plots.bars,
    "confusion": class_plots.confusion,
    "cost": score_plots.cost,
    "optimization": curve_plots.optimization,
    "logged": logged_plots.logged_values,
    "attention": probes.attention_maps,
}
FOR_EVERY_RUNG = ("ladder", "differences")  # the other kinds show a ladder's top rung


@dataclass(frozen=True)
class Plot:
    kind: str  # a key of KINDS
    name: str  # its file, less the suffix
    caption: str
    files: dict[str, bytes]  # by suffix
    width_in_letters: float = 0.0  # its width divided by the size of its smallest text
    links: list[Link] = field(default_factory=list)


def plots(
    comparison: ComparedRows,
    words: Words = ENGLISH,
    formats: tuple[str, ...] = ("png", "pdf"),
    kinds: tuple[str, ...] = tuple(KINDS),
) -> list[Plot]:
    """A leaderboard's rows have too little in common for most plots. But a run that was trained alone is only there."""
    for_leaderboard = ("cost", "lengths", "logged") if len(comparison.rows) <= score_plots.NAMED else ("cost",)
    top = top_rung(comparison)
    with plot_style():
        return [
            _rendered(kind, name, caption.say(words), figure, formats)
            for kind in kinds
            if comparison.kind != "leaderboard" or kind in for_leaderboard
            for name, caption, figure in KINDS[kind](comparison if kind in FOR_EVERY_RUNG else top, words)
        ]


def _rendered(kind: str, name: str, caption: str, figure: Figure, formats: tuple[str, ...]) -> Plot:
    files = {format: render(figure, format) for format in formats}
    points = min(float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text())
    return Plot(kind, name, caption, files, 72 * figure.get_figwidth() / points, links(figure))
