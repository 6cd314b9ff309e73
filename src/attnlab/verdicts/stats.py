"""The statistics behind a verdict."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

ROUNDING = 1e-12  # 0.3 - 0.2 and 0.2 - 0.1 are one difference


@dataclass(frozen=True)
class Summary:
    values: tuple[float, ...]  # one a seed

    @property
    def mean(self) -> float:
        return math.fsum(value / len(self.values) for value in self.values) if self.varies else self.values[0]

    @property
    def std(self) -> float | None:
        """The sample standard deviation. One seed has none."""
        mean, n = self.mean, len(self.values)
        return math.hypot(*(value - mean for value in self.values)) / math.sqrt(n - 1) if n > 1 else None

    @property
    def varies(self) -> bool:
        return min(self.values) < max(self.values)


@dataclass(frozen=True)
class TTest:
    low: float  # the difference's 95% interval, not corrected for the number of rows
    high: float
    p: float


class Paired:
    """The paired t-test on each seed's difference. If they are all equal, the sign test replaces it."""

    def __init__(self, differences: Sequence[float]) -> None:
        summary = Summary(tuple(differences))
        self.n = len(differences)
        self.mean = summary.mean
        self.error = (summary.std or 0.0) / math.sqrt(self.n)
        self.varies = self.error > ROUNDING * max(1.0, abs(self.mean))

    @property
    def p(self) -> float:
        """Two-sided, against a true difference of zero."""
        if not self.varies:
            return 2 * 0.5**self.n if abs(self.mean) > ROUNDING else 1.0
        return 2 * float(stdtr(self.n - 1, -abs(self.mean) / self.error))

    def p_inside(self, margin: float) -> float:
        """Two one-sided tests, against a true difference at either end of the margin: the larger p value."""
        if not self.varies:
            return 0.5**self.n if abs(self.mean) < margin - ROUNDING else 1.0
        return float(stdtr(self.n - 1, (abs(self.mean) - margin) / self.error))

    def interval(self, confidence: float) -> tuple[float, float]:
        half = float(stdtrit(self.n - 1, (1 + confidence) / 2)) * self.error
        return self.mean - half, self.mean + half


def welch(variant: Summary, baseline: Summary) -> TTest | None:
    """Welch's two-sided t-test. None where neither side varies, for which SciPy would give p = 0."""
    from scipy.stats import ttest_ind  # slow to import, and a sweep with seed=auto does not need it

    if not (variant.varies or baseline.varies):
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about one constant side
        result = ttest_ind(variant.values, baseline.values, equal_var=False)
        numbers = [*map(float, result.confidence_interval(0.95)), float(result.pvalue)]
    return TTest(*numbers) if all(map(math.isfinite, numbers)) else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, which SciPy lacks: the k-th smallest of m is multiplied by m - k + 1, and order is kept."""
    adjusted = list(p_values)
    largest = 0.0
    for k, index in enumerate(sorted(range(len(p_values)), key=lambda index: p_values[index])):
        largest = max(largest, min(1.0, (len(p_values) - k) * p_values[index]))
        adjusted[index] = largest
    return adjusted
