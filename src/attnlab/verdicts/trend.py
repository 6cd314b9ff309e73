"""Whether a row's effect lasts from the bottom of a ladder to its top."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.speedup import SpeedUp
from attnlab.verdicts.stats import Paired

Trend = Literal["holds", "fades", "reverses", "appears", "unclear"]
DIFFERS = ("better", "worse")
LEVEL = 0.05


def trend(verdicts: Sequence[str], speedups: Sequence[SpeedUp | None]) -> Trend:
    """Both are those of the rungs, the lowest first. The top is tested against the lowest rung that differs."""
    *lower, last = verdicts
    if "better" in verdicts and "worse" in verdicts:
        return "reverses"
    first = next((number for number, word in enumerate(lower) if word in DIFFERS), None)
    if first is None:
        were_tested = bool(lower) and all(word in ("equivalent", "unclear") for word in lower)
        return "appears" if last in DIFFERS and were_tested else "unclear"
    bottom, top = speedups[first], speedups[-1]
    if bottom is None or top is None or len(top.effects) < ENOUGH_SEEDS:
        return "unclear"
    found = _what_remains(bottom, top, is_gain=lower[first] == "better")
    # Only the top rung's verdict allows for the number of rows and attempts, so `holds` must not say more than it does.
    return "unclear" if found == "holds" and last != lower[first] else found


def _what_remains(bottom: SpeedUp, top: SpeedUp, is_gain: bool) -> Trend:
    """One paired t-test of the top's effect minus half of the bottom's. An effect is the logarithm of a speed-up."""
    sign = 1 if is_gain else -1
    test = Paired([sign * (high - low / 2) for low, high in zip(bottom.effects, top.effects, strict=True)])
    if test.p >= LEVEL:
        return "unclear"
    # A bound understates an effect. That does no harm only where the true effect would make the answer clearer.
    harmless = ("", "more than" if is_gain else "less than")
    if test.mean > 0 and sign * fmean(top.effects) > 0 and not bottom.bound and top.bound in harmless:
        return "holds"
    if test.mean < 0 and sign * fmean(bottom.effects) > 0 and not top.bound and bottom.bound in harmless:
        return "fades"
    return "unclear"
