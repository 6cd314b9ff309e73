"""How numbers are printed. CSV files keep full precision."""

from attnlab.verdicts.scales import Scale
from attnlab.verdicts.speedup import SpeedUp
from attnlab.verdicts.stats import Summary
from attnlab.verdicts.verdict import Verdict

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
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def show_share(share: float, sign: str = "") -> str:
    """Such as "+2.3%", but never a zero that is not one."""
    return f"{100 * share:{sign}.1g}%" if share and not 0.0005 < abs(share) < 1e10 else f"{share:{sign},.1%}"


def show_difference(verdict: Verdict, metric: str) -> tuple[str, str, str]:
    """The difference from the baseline, and the two ends of its interval."""

    def text(number: float) -> str:
        return show_share(number, "+") if verdict.relative else show_number(number, metric, "+")

    shown = verdict.shown
    if shown is None:
        return "", "", ""
    if shown.interval is None:
        return text(shown.value), "", ""
    return text(shown.value), text(shown.interval[0]), text(shown.interval[1])


def show_factor(factor: float) -> str:
    return f"{factor:,.2f}" if factor < 10 else f"{factor:,.1f}"


def show_speedup(speedup: SpeedUp | None) -> str:
    if speedup is None:
        return ""
    limits = " … ".join(show_factor(limit) for limit in (speedup.low, speedup.high) if limit)
    if speedup.value is None:
        return f"> {limits}" if speedup.low else f"< {limits}"
    return f"{show_factor(speedup.value)} ({limits})" if limits else show_factor(speedup.value)


def show_margin(scale: Scale) -> str:
    if scale.margin is None:
        return ""
    return f"{100 * scale.margin:g}%" if scale.is_relative else f"{scale.margin:g}"
