"""`seed=auto`: which rows are settled, and how many seeds the others need. A pure function of the scores so far.

The launcher and the aggregator both replay the rounds from the first one, so the order in which runs finish, and any
stop in between, cannot change a verdict.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.stats import Paired, holm

# The seeds at the end of each round, and the level of its tests. Every look is a chance to be wrong, so the first
# four levels add up to 0.05. The later rounds need a higher sweep.max_seeds, and add 0.005.
LEVELS = {3: 0.01, 5: 0.015, 7: 0.01, 10: 0.015, 20: 0.003, 40: 0.0015, 80: 0.0005}
MARGINS = {
    **dict.fromkeys(("bleu", "bleu_lowercase", "tokenized_bleu", "chrf", "rouge_1", "rouge_2", "rouge_l"), 1.0),
    **dict.fromkeys(("accuracy", "macro_f1", "token_f1", "exact_match", "strict_match"), 0.01),
    **dict.fromkeys(("loss", "perplexity"), 0.02),
}

Score = float | Literal["diverged", "failed"]
Scores = Mapping[int, Score]  # by seed; a run that has not ended is absent


@dataclass(frozen=True)
class Outcome:
    """`waiting` needs runs to end. `stopped` had one that diverged. `open` has used all its rounds."""

    state: Literal["waiting", "differs", "equivalent", "stopped", "failed", "open"]
    seeds: int  # the end of the row's last round: seeds 0 to `seeds - 1` are needed, whatever happens elsewhere
    p_adjusted: float | None = None


def round_ends(max_seeds: int) -> list[int]:
    return [seeds for seeds in LEVELS if seeds <= max_seeds]


def default_margin(metric: str) -> float | None:
    return MARGINS.get(metric.partition("_at_")[0])


def is_relative(metric: str) -> bool:
    """Perplexity is tested on a log scale, so its differences and its margin are shares."""
    return metric.partition("_at_")[0] == "perplexity"


def differences(ours: Scores, theirs: Scores, seeds: int) -> list[float]:
    """For each seed on which both sides have a score."""
    pairs = ((ours.get(seed), theirs.get(seed)) for seed in range(seeds))
    return [a - b for a, b in pairs if isinstance(a, float | int) and isinstance(b, float | int)]


def replay(
    rows: Sequence[tuple[Scores, Scores]], margin: float | None, max_seeds: int, hidden: int = 0
) -> list[Outcome]:
    """An outcome for each pair of a row's scores and its baseline's. `hidden` further tests count as not passed."""
    outcomes = [Outcome("open", 0)] * len(rows) + [Outcome("stopped", 0)] * hidden
    for seeds in round_ends(max_seeds):
        tests: dict[int, Paired] = {}
        for index in [index for index, outcome in enumerate(outcomes) if outcome.state == "open"]:
            outcomes[index] = _before_testing(*rows[index], seeds)
            if outcomes[index].state == "open" and len(found := differences(*rows[index], seeds)) >= ENOUGH_SEEDS:
                tests[index] = Paired(found)

        # Holm's adjustment needs every row's p value. For a row that still waits, both extremes are tried: where they
        # agree, the other rows need not wait for it.
        known = {index: test.p for index, test in tests.items()}
        at_most, at_least = (
            holm([known.get(index, _stand_in(outcome, unknown)) for index, outcome in enumerate(outcomes)])
            for unknown in (1.0, 0.0)
        )
        for index, test in tests.items():
            if margin is not None and test.p_inside(margin) < LEVELS[seeds]:
                outcomes[index] = Outcome("equivalent", seeds, at_most[index])
            elif at_most[index] < LEVELS[seeds]:
                outcomes[index] = Outcome("differs", seeds, at_most[index])
            else:
                outcomes[index] = Outcome(
                    "waiting" if at_least[index] < LEVELS[seeds] else "open", seeds, at_most[index]
                )
    return outcomes[: len(rows)]


def on_test_scale(score: float, metric: str) -> float:
    return math.log(score) if is_relative(metric) else score


def _before_testing(ours: Scores, theirs: Scores, seeds: int) -> Outcome:
    """A seed on which the baseline diverged is left out, as in a plain sweep. A row that diverges is not tested."""
    own, base = ([scores.get(seed) for seed in range(seeds)] for scores in (ours, theirs))
    if "diverged" in own or set(base) == {"diverged"}:
        return Outcome("stopped", seeds)
    if "failed" in own + base:
        return Outcome("failed", seeds)
    return Outcome("waiting" if None in own + base else "open", seeds)


def _stand_in(outcome: Outcome, unknown: float) -> float:
    """The p value of a row that is not tested in this round. One that was found to differ frees its share.

    A failed run is tried again by the next command, so its row's p value is as unknown as that of a row that waits.
    """
    return {"differs": 0.0, "waiting": unknown, "failed": unknown}.get(outcome.state, 1.0)
