"""The second test that a winner of a later attempt must pass."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from attnlab.verdicts.confirmation import judge_and_confirm
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.verdict import Sample
from simulate_attempts import first_false_wins, normal_noise, real_gains

FRESH = range(500, 510)
WIN = {0: 9.0, 1: 9.1, 2: 8.9}


def judged(scores, fresh=FRESH):
    """Against a baseline that always scores 0."""
    samples = {"base": Sample(dict.fromkeys([*range(10), *FRESH], 0.0)), "idea": Sample(scores)}
    verdicts = judge_and_confirm(samples, dict.fromkeys(samples, "base"), Scale(), range(10), {"idea": fresh})
    return verdicts["base"], verdicts["idea"]


def test_the_fresh_seeds_alone_give_the_verdict_the_difference_and_the_interval():
    again = [2.0, 2.1, 1.95]
    base, idea = judged(WIN | dict(zip(FRESH, again, strict=False)))
    test = ttest_rel(again, [0, 0, 0])
    assert (idea.word, idea.is_confirmed) == ("better", True)
    assert (idea.difference.value, idea.p_adjusted) == pytest.approx((np.mean(again), test.pvalue))
    assert idea.interval == pytest.approx(tuple(test.confidence_interval(1 - 2 * 0.004)))
    assert idea.seeds == base.seeds == (0, 1, 2, 500, 501, 502)


def test_a_win_is_not_shown_while_it_waits():
    _, idea = judged(WIN)
    assert (idea.word, idea.progress, idea.is_confirmed, idea.difference) == ("unclear", "waiting", False, None)


def test_a_fresh_seed_that_diverges_ends_the_row_and_stays_among_its_seeds():
    _, idea = judged(WIN | {500: 2.0, 501: "diverged", 502: 2.1})
    assert (idea.word, idea.is_confirmed, idea.seeds) == ("diverged", False, (0, 1, 2, 500, 501, 502))


def test_only_winners_of_later_attempts_pay():
    for scores, fresh, word in [(WIN, (), "better"), ({0: -9.0, 1: -9.1, 2: -8.9}, FRESH, "worse")]:
        base, idea = judged(scores, fresh)
        assert (idea.word, idea.is_confirmed, idea.seeds, base.seeds) == (word, None, (0, 1, 2), (0, 1, 2))


@pytest.mark.slow
def test_useless_versions_seldom_win_and_a_real_gain_mostly_does():
    alone, confirmed = first_false_wins(normal_noise(), 100, 20)
    assert np.mean(confirmed <= 20) <= 0.05 < 0.12 < np.mean(alone <= 20)
    assert np.mean([verdict.word == "better" for verdict in real_gains(normal_noise(), 500, 20)]) > 0.77
