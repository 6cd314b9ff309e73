"""The speed-up and the trend, against curves whose answer is known."""

import math

import pytest
from scipy.stats import ttest_1samp

from attnlab.verdicts.speedup import Curve, SpeedUp, speedups
from attnlab.verdicts.trend import trend
from simulate_ladders import simulate

COSTS = (1, 4, 16)


def straight(factor):
    """The loss is linear in log cost, so any interpolation is exact."""
    return Curve(COSTS, [5 - 0.3 * math.log(cost * factor) for cost in COSTS])


def speedup(*factors, bound=""):
    return SpeedUp(tuple(map(math.log, factors)), bound)


@pytest.mark.parametrize("factors", [(1.5, 1.6, 1.8), (0.5, 0.6, 0.55, 0.52)])
def test_on_straight_curves_the_interval_is_that_of_a_t_test_on_the_logarithms(factors):
    ours = dict(enumerate(map(straight, factors)))
    expected = ttest_1samp([math.log(factor) for factor in factors], 0).confidence_interval()
    for found in speedups(ours, dict.fromkeys(ours, straight(1))):
        assert found.value == pytest.approx(math.prod(factors) ** (1 / len(factors)))
        assert (found.low, found.high) == pytest.approx(tuple(map(math.exp, expected)))


def test_nothing_is_extrapolated():
    ahead = speedups({0: straight(100)}, {0: straight(1)})
    assert [(found.bound, found.value, found.high) for found in ahead] == [("more than", None, None)] * 3
    assert [found.low for found in ahead] == pytest.approx([16, 4, 16])
    behind = speedups({0: straight(1)}, {0: straight(100)})
    assert [found.high for found in behind] == pytest.approx([1 / 16, 1 / 4, 1 / 16])
    assert speedups({0: straight(100), 1: straight(0.01)}, {0: straight(1), 1: straight(1)}) == [None] * 3


LARGE, SMALL, NOISY = speedup(2, 2.02, 1.99), speedup(1.1, 1.11, 1.09), speedup(1.1, 1.4, 1.9)


@pytest.mark.parametrize(
    ("verdicts", "bottom", "top", "expected"),
    [
        ("better better better", LARGE, speedup(1.5, 1.52, 1.49), "holds"),
        ("better better equivalent", SMALL, SMALL, "unclear"),
        ("better better unclear", LARGE, LARGE, "unclear"),
        ("worse worse worse", speedup(0.5, 0.51, 0.49), speedup(0.6, 0.61, 0.6), "holds"),
        ("better better better", LARGE, SMALL, "fades"),
        ("worse worse unclear", speedup(0.5, 0.51, 0.49), speedup(0.95, 0.96, 0.97), "fades"),
        ("better better better", LARGE, NOISY, "unclear"),
        ("better unclear worse", LARGE, speedup(0.8, 0.81, 0.8), "reverses"),
        ("worse better better", None, None, "reverses"),
        ("equivalent unclear better", SMALL, LARGE, "appears"),
        ("unclear unclear unclear", LARGE, LARGE, "unclear"),
        ("better better diverged", LARGE, None, "unclear"),
        ("better better better", SMALL, speedup(16, 16.1, 16.2, bound="more than"), "holds"),
        ("better better better", speedup(2, 2.02, 1.99, bound="more than"), LARGE, "unclear"),
        ("better better better", LARGE, speedup(1.1, 1.11, 1.09, bound="more than"), "unclear"),
    ],
)
def test_trends(verdicts, bottom, top, expected):
    assert trend(verdicts.split(), [bottom, None, top]) == expected


@pytest.mark.slow
def test_the_interval_allows_for_the_error_of_the_interpolation():
    """With so little noise, the seeds alone give an interval that misses in most ladders."""
    coverage, false_trends = simulate(speedup=1.6, noise=0.002, seeds=10, ladders=40)
    assert coverage >= 0.94 and false_trends <= 0.05
