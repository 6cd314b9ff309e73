"""How often a series of attempts ends in `better`: python tests/simulate_attempts.py [SERIES [NOISE.csv]]

The file has the scores of repeated runs in its last column. Without it, the noise is normally distributed.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from attnlab.runs.attempts import Attempt
from attnlab.verdicts.confirmation import judge_and_confirm
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.verdict import Sample

SEEDS = range(10)
LOSS = Scale(lower_is_better=True)  # no margin is the worst case, since no row can then stop as equivalent


class Series:
    """Versions of an idea, which share the runs of their baseline. `noise` has a standard deviation of 1."""

    def __init__(self, noise, random):
        self.noise, self.random = noise, random
        self.baseline = self.scores(SEEDS)

    def scores(self, seeds, gain=0.0):
        drawn = self.noise[self.random.integers(len(self.noise), size=len(seeds))] - gain
        return dict(zip(seeds, drawn.tolist(), strict=True))

    def verdict(self, number, gain=0.0):
        fresh = Attempt(number, "", "", "", "", (), "", "", "", "", "", 100 * number, "").fresh_seeds(len(SEEDS))
        samples = {
            "baseline": Sample(self.baseline | self.scores(fresh)),
            "idea": Sample(self.scores([*SEEDS, *fresh], gain)),
        }
        return judge_and_confirm(samples, dict.fromkeys(samples, "baseline"), LOSS, SEEDS, {"idea": fresh})["idea"]


def normal_noise():
    return np.random.default_rng(1).normal(size=100_000)


def first_false_wins(noise, series, versions):
    """For each series of useless versions, the first attempt that is `better`: without confirmation, and with it."""
    random = np.random.default_rng(0)
    found = np.full((series, 2), np.inf)
    for firsts in found:
        one = Series(noise, random)
        for number in range(1, versions + 1):
            verdict = one.verdict(number)
            if (verdict.first_stage or verdict).word == "better":
                firsts[0] = min(firsts[0], number)
            if verdict.word == "better":
                firsts[1] = number
                break
    return found.T


def real_gains(noise, series, number, gain=2.0):
    random = np.random.default_rng(number)
    return [Series(noise, random).verdict(number, gain) for _ in range(series)]


def _share(outcomes):
    share = np.mean(outcomes)
    return f"{share:.1%} ± {np.sqrt(share * (1 - share) / len(outcomes)):.1%}"


if __name__ == "__main__":
    series = int(sys.argv[1]) if sys.argv[1:] else 4_000
    scores = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)[:, -1] if sys.argv[2:] else normal_noise()
    noise = (scores - scores.mean()) / scores.std(ddof=1)
    print("Each share is given with its standard error.")
    for number in (1, 20):
        verdicts = real_gains(noise, 2 * series, number)
        print(f"A gain of two deviations as attempt {number}: better {_share([v.word == 'better' for v in verdicts])}")
    covered = [verdict.interval[0] < -2 < verdict.interval[1] for verdict in verdicts if verdict.first_stage]
    print(f"Intervals from fresh seeds that hold that gain: {_share(covered)}", flush=True)
    alone, confirmed = first_false_wins(noise, series, 100)
    for versions in (1, 5, 20, 100):
        shares = f"{_share(alone <= versions)} without confirmation, {_share(confirmed <= versions)} with it"
        print(f"{versions} useless versions: a false better in {shares}")
