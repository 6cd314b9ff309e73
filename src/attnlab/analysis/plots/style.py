"""How plots look, and how they become files. Nothing here touches pyplot, so a notebook's own plots are unaffected."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts, fontManager
from matplotlib.ticker import NullFormatter

from attnlab.analysis.tables.markup import plain

log = logging.getLogger(__name__)

# Okabe and Ito's colour-blind safe set, less its pale yellow. Markers and dashes keep variants apart in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))
CHINESE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Microsoft YaHei", "SimHei", "PingFang SC",
    "Hiragino Sans GB", "Arial Unicode MS",
)  # fmt: skip
CHINESE_FILES = re.compile(r"wqy-microhei|NotoSansCJK", re.IGNORECASE)  # those that people install
DPI = 130


@cache
def fonts() -> list[str]:
    """matplotlib takes each character from the first of these that has it."""
    # matplotlib lists the fonts once, at its first use, which is mostly before a Chinese one is installed.
    for path in set(filter(CHINESE_FILES.search, findSystemFonts())) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *[name for name in CHINESE_FONTS if name in installed][:1]]


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures are made and rendered inside this."""
    style: Any = {
        "font.family": fonts(),
        "font.size": 9,
        "text.parse_math": False,  # a label with two dollar signs is text
        "text.usetex": False,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "axes.formatter.use_mathtext": False,
        "grid.color": "#e6e6e6",
        "lines.linewidth": 1.4,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style):
        yield


def look(style: int) -> dict[str, Any]:
    """A variant's colour, marker and dashes."""
    return {
        "color": COLOURS[style % len(COLOURS)],
        "marker": MARKERS[style % len(MARKERS)],
        "linestyle": DASHES[style % len(DASHES)],
    }


def label(text: str, longest: int = 48) -> str:
    text = plain(text)
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return f" {text}" if text.startswith("_") else text  # legends drop labels that start with an underscore


def log_scale(axes: Axes, which: str) -> None:
    """With ticks in plain text: the usual ones are typeset as mathematics, which is switched off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def log_scale_if_wide(axes: Axes) -> None:
    """So that one exploding curve does not flatten the others."""
    low, high = axes.dataLim.intervaly
    if 0 < low < high / 100:
        log_scale(axes, "y")


def render(figure: Figure, format: str) -> bytes:
    """A PNG or a PDF without a date in it, so that equal runs give equal files."""
    file = io.BytesIO()
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(file, format=format, dpi=DPI, metadata={"CreationDate": None} if format == "pdf" else None)
    if any("Glyph" in str(warning.message) for warning in caught or ()):
        _warn_of_font()
    figure.set_layout_engine("none")  # the layout is found; the next format need not search again
    return file.getvalue()


@cache
def _warn_of_font() -> None:
    log.warning(
        "Some characters in the plots have no font. For Chinese, install WenQuanYi Micro Hei "
        "(on Debian or Ubuntu, fonts-wqy-microhei) or Noto Sans CJK."
    )
