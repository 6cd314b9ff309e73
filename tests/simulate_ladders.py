"""Simulates ladders whose true speed-up is constant: python tests/simulate_ladders.py [LADDERS]

The baseline's loss is a power law of the compute, through three measured losses. The row is the same curve with its
compute multiplied by the speed-up. Each run gets independent normal noise.
"""

import math
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from attnlab.verdicts.listed import judge_listed
from attnlab.verdicts.rounds import judge_in_rounds
from attnlab.verdicts.scales import scale_of
from attnlab.verdicts.speedup import Curve, speedups
from attnlab.verdicts.trend import trend
from attnlab.verdicts.verdict import Sample

COSTS = (1, 4, 16)
LOSSES = (4.202, 3.546, 3.089)  # of model.pe=sin on the novels, after 200, 800 and 3,200 steps
BASELINES = {"ours": "theirs", "theirs": "theirs"}


def true_loss(cost):
    """floor + height * ratio^(log4 cost)"""
    first, second, third = LOSSES
    ratio = (second - third) / (first - second)
    height = (first - second) / (1 - ratio)
    return first - height + height * ratio ** math.log(cost, 4)


def simulate(speedup, noise, seeds, ladders):
    """The share of intervals that cover the speed-up, and the share of ladders that fade or reverse."""
    generator = random.Random(0)
    covered = intervals = wrong = 0
    for _ in range(ladders):
        words, found = _ladder(speedup, noise, seeds, generator)
        covered += sum(bool(rung) and (rung.low or 0) <= speedup <= (rung.high or math.inf) for rung in found)
        intervals += len(found)
        wrong += trend(words, found) in ("fades", "reverses")
    return covered / intervals, wrong / ladders


def _ladder(speedup, noise, seeds, generator):
    most = 10 if seeds == "auto" else seeds
    losses = {
        side: [{seed: generator.gauss(true_loss(cost * factor), noise) for seed in range(most)} for cost in COSTS]
        for side, factor in (("ours", speedup), ("theirs", 1))
    }
    words = []
    shared = most
    for rung in range(len(COSTS)):
        samples = {side: Sample(losses[side][rung]) for side in losses}
        if seeds == "auto":
            verdict = judge_in_rounds(samples, BASELINES, scale_of("loss", "lower"), range(most))["ours"]
            shared = min(shared, len(verdict.seeds))
        else:
            verdict = judge_listed(samples, BASELINES, scale_of("loss", "lower"), {})["ours"]
        words.append(verdict.word)
    curves = [{seed: Curve(COSTS, [rung[seed] for rung in side]) for seed in range(shared)} for side in losses.values()]
    return words, speedups(*curves, in_rounds=seeds == "auto")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("noise  seeds  speed-up  covered  fades or reverses")
    for noise in (0.002, 0.01, 0.03):
        for seeds in ("auto", 10):
            for speedup in (0.8, 1.0, 1.2, 1.6, 2.5):
                coverage, false = simulate(speedup, noise, seeds, count)
                print(f"{noise:<6} {seeds:<6} {speedup:<9} {coverage:<8.1%} {false:.1%}", flush=True)
