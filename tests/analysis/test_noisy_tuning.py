"""Further tuning seeds, where the choice is close or stands beside a cliff."""

import math
import random
from collections import Counter

import pytest

from attnlab.verdicts.scales import scale_of
from attnlab.verdicts.tuning import MOST_REPEATS, TUNING_SEED, search, with_further_seeds

VALUES = [2.0**power for power in range(-5, 6)]


def tuned(loss, start=1.0):
    """The choice of the first seed alone, and the search at its end."""
    losses = {}
    while True:
        first = search(VALUES, start, {value: own for (value, seed), own in losses.items() if seed == TUNING_SEED})
        found = with_further_seeds(first, VALUES, losses, scale_of("perplexity", "lower"))
        assert set(losses) <= set(found.trials)  # no run that was asked for is dropped later
        if found.state != "waiting":
            assert len(found.repeats) <= MOST_REPEATS
            return first.value, found
        trial = next(trial for trial in reversed(found.trials) if trial not in losses)
        losses[trial] = loss(*trial)


def beside_a_cliff(chance):
    """At 1 the seeds range from 13.2 to 19.7. At a quarter of it they have a deviation of 0.6."""

    def loss(value, seed):
        if value == 1:
            return 13.4 if seed == TUNING_SEED else chance.uniform(13.2, 19.7)
        return 25.0 if value > 1 else chance.gauss(13.8 - 0.7 * math.log2(value), 0.6)

    return loss


def test_a_lucky_seed_at_the_edge_of_stability_seldom_decides():
    chance = random.Random(0)
    choices = [tuned(beside_a_cliff(chance)) for _ in range(300)]
    assert Counter(first for first, _ in choices)[1] > 270
    assert Counter(found.value for _, found in choices)[1] < 45


def test_a_value_that_is_steady_beside_a_cliff_is_kept():
    _, found = tuned(lambda value, seed: "diverged" if value > 1 else 14 - math.log2(value))
    assert (found.value, found.repeats) == (1, ((1, 1001), (0.5, 1001)))


def test_a_value_that_diverges_with_a_further_seed_loses():
    _, found = tuned(lambda value, seed: "diverged" if value > 1 or (value, seed) == (1, 1001) else 14 - value)
    assert found.value == 0.5


def test_a_close_choice_goes_to_the_better_mean():
    scores = {1: [14.0, 15.0, 14.8], 2: [14.1, 14.0, 14.2]}
    first, found = tuned(lambda value, seed: scores[value][seed - TUNING_SEED] if value in scores else 15.0)
    assert (first, found.value, len(found.repeats)) == (1, 2, 4)


@pytest.mark.parametrize(("curvature", "repeats"), [(0.05, 2), (0.8, 0)])
def test_a_flat_optimum_costs_two_more_runs_and_a_clear_one_none(curvature, repeats):
    _, found = tuned(lambda value, seed: 14 + seed % 3 + curvature * math.log2(value) ** 2)
    assert (found.value, len(found.repeats)) == (1, repeats)


def test_a_further_run_that_fails_stops_the_row():
    _, found = tuned(lambda value, seed: "failed" if seed == 1001 else 14 + 0.05 * math.log2(value) ** 2)
    assert (found.state, found.value) == ("failed", None)
