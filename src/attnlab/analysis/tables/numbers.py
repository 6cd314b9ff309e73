"""How numbers are printed. CSV files keep full precision."""

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.rounds import is_relative
from attnlab.verdicts.stats import Summary

DECIMALS = {"parameters": 0, "tokens_per_second": 0, "seconds": 1, "bleu": 2, "chrf": 2, "rouge": 2, "perplexity": 2}


def show_number(value: float | None, figure: str, sign: str = "") -> str:
    """`value` with the decimals that suit the figure or metric, but never a zero that is not one."""
    if value is None:
        return ""
    decimals = next((decimals for word, decimals in DECIMALS.items() if word in figure), 4)
    if value and not 0.5 * 10**-decimals < abs(value) < 1e12:
        return f"{value:{sign}.1g}"
    return f"{value:{sign},.{decimals}f}"


def show_summary(summary: Summary | None, figure: str) -> str:
    if summary is None:
        return ""
    spread = "" if summary.std is None else f" ± {show_number(summary.std, figure)}"
    return show_number(summary.mean, figure) + spread


def show_p(p: float | None) -> str:
    return "" if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def show_share(share: float, sign: str = "") -> str:
    """Such as "+2.3%", but never a zero that is not one."""
    return f"{100 * share:{sign}.1g}%" if share and not 0.0005 < abs(share) < 1e10 else f"{share:{sign},.1%}"


def show_difference(row: Row, metric: str) -> tuple[str, str, str]:
    """The difference from the baseline, and the two ends of its interval."""
    if row.relative:
        texts = [show_share(share, "+") for share in row.relative]
    else:
        numbers = [row.difference, *((row.test.low, row.test.high) if row.test else ())]
        texts = [show_number(number, metric, "+") for number in numbers]
    return (texts[0], texts[1], texts[2]) if texts[1:] else (texts[0], "", "")


def show_margin(comparison: ComparedRows) -> str:
    if comparison.margin is None:
        return ""
    return f"{100 * comparison.margin:g}%" if is_relative(comparison.metric) else f"{comparison.margin:g}"
