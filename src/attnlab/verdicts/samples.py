"""From a row's stored runs to the numbers that the tests take."""

import math
from collections.abc import Mapping, Sequence

from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.scales import MARGINS, SHARES, chance
from attnlab.verdicts.verdict import Sample, Score


def sample_of(runs: Sequence[StoredRun], metric: str, tuning_failed: bool = False) -> Sample:
    """`runs` are one row's, one per seed, whatever their status."""
    runs = sorted(runs, key=lambda run: run.seed)
    scores = {run.seed: _score(run, "test", metric) for run in runs}
    finished = [run for run in runs if run.status == "finished" and scores[run.seed] != "diverged"]
    return Sample(
        scores={seed: score for seed, score in scores.items() if score is not None},
        runs=tuple(run.id for run in runs),
        evaluation=finished[0].evaluation(metric) if finished else None,
        lacks_metric=any(scores[run.seed] == "failed" for run in finished),
        chance=_chance(finished[0], metric) if finished else None,
        capped=frozenset(run.seed for run in finished if _is_capped(run, metric)),
        sees_future=any(run.check.get("future") for run in runs),
        tuning_failed=tuning_failed,
    )


def losses_of(trials: Mapping[float, StoredRun], metric: str) -> dict[float, Score]:
    """What the tuning search takes: the validation score of each value whose run has ended. Lower is better."""
    losses: dict[float, Score] = {}
    for value, run in trials.items():
        score = _score(run, "validation", metric)
        if isinstance(score, str):
            losses[value] = score
        elif score is not None:
            losses[value] = score if run.direction(metric) == "lower" else -score
    return losses


def _score(run: StoredRun, split: str, metric: str) -> Score | None:
    """None if the run has not ended."""
    if run.status == "diverged" or run.has_overflowed(metric):
        return "diverged"
    if run.status not in ("finished", "failed"):
        return None
    score = run.figures.get(f"{split}_{metric}")
    return "failed" if score is None else score


def _chance(run: StoredRun, metric: str) -> float | None:
    trivial = _trivial_score(run, metric)
    if trivial is None:
        return None
    # A score per token is not a share of the test examples.
    examples = None if run.depends_on_vocabulary(metric) else run.data["rows"]["test"]
    return chance(metric, run.direction(metric) or "higher", trivial, examples)


def _trivial_score(run: StoredRun, metric: str) -> float | None:
    """What a predictor that ignores its input scores on test.

    Format 1 does not record it. There, the score of a predictor that is surely no better stands in.
    """
    recorded = (run.data.get("trivial") or {}).get("test") or {}
    if recorded.get(metric) is not None:
        return float(recorded[metric])
    name = metric.partition("_at_")[0]
    choices = len(run.data.get("labels") or ()) or run.data.get("vocab_size")
    if name not in MARGINS or not choices:
        return None
    if name == "perplexity":  # of a uniform guess
        return float(choices)
    if name == "loss":
        return math.log(choices)
    return 1 / choices if name == "accuracy" else 0.0


def _is_capped(run: StoredRun, metric: str) -> bool:
    """Format 1 does not record it. There, most outputs were cut, at a limit that costs even a perfect model points."""
    if "ceiling_binds" in run.data:
        return metric in run.data["ceiling_binds"]
    ceiling = (run.data.get("ceiling") or {}).get(metric)
    if ceiling is None or metric not in MARGINS:
        return False
    top = 1 if metric in SHARES else 100
    cut_outputs = ((run.record.get("details") or {}).get("test") or {}).get("cut_outputs") or 0
    return bool(ceiling < top - MARGINS[metric] and cut_outputs > run.data["rows"]["test"] / 2)
