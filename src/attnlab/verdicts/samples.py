"""From a row's stored runs to the numbers that the tests take."""

import math
from collections.abc import Iterable, Mapping, Sequence

from attnlab.runs.records import Record
from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.scales import MARGINS, SHARES, chance
from attnlab.verdicts.verdict import Key, Sample, Score


def all_have_metric(runs: Iterable[StoredRun], metric: str) -> bool:
    """If not, a study falls back from its own metric to the task's headline metric."""
    finished = [run for run in runs if run.status == "finished"]
    return all(f"test_{metric}" in run.figures and run.direction(metric) for run in finished)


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
        capped=frozenset(run.seed for run in finished if is_capped(run, metric)),
        sees_future=any(run.check.get("future") for run in runs),
        tuning_failed=tuning_failed,
    )


def losses_of(trials: Mapping[Key, StoredRun], metric: str) -> dict[Key, Score]:
    """What the tuning search takes: the validation score of each trial whose run has ended. Lower is better."""
    losses: dict[Key, Score] = {}
    for trial, run in trials.items():
        score = _score(run, "validation", metric)
        if isinstance(score, str):
            losses[trial] = score
        elif score is not None:
            losses[trial] = score if run.direction(metric) == "lower" else -score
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
    """What a predictor that ignores its input scores on test. None if that is not known."""
    recorded = (run.data.get("trivial") or {}).get("test") or {}
    if recorded.get(metric) is not None:
        return float(recorded[metric])
    loss = run.figures.get("test_loss")
    if metric.startswith("bits_per_") and loss:  # it is the loss in another unit
        trivial_loss = _trivial_score(run, "loss")
        return trivial_loss and trivial_loss * (run.figures.get(f"test_{metric}") or 0) / loss
    # Format 1 does not record it. There, the commonest class or a uniform guess stands in.
    name = metric.partition("_at_")[0]
    supports = _class_sizes(run)
    if any(supports) and name in ("accuracy", "macro_f1"):
        share = max(supports) / sum(supports)
        return float(share if name == "accuracy" else 2 * share / (1 + share) / len(supports))
    choices = len(run.data.get("labels") or ()) or run.data.get("vocab_size")
    if choices and name in ("loss", "perplexity"):
        return math.log(choices) if name == "loss" else float(choices)
    return 0.0 if name in MARGINS and run.direction(metric) == "higher" else None


def is_capped(run: StoredRun, metric: str) -> bool:
    """Whether the output limit or the tokenizer holds the score down, and not the model."""
    if "ceiling_binds" in run.data:
        is_from_plugin = metric not in run.record["metrics"]["test"]  # computed later, from the same outputs
        return bool(run.data["ceiling_binds"]) if is_from_plugin else metric in run.data["ceiling_binds"]
    # Format 1 does not record it. There, most outputs were cut, at a limit that costs even a perfect model points.
    ceiling = (run.data.get("ceiling") or {}).get(metric)
    if ceiling is None or metric not in MARGINS:
        return False
    top = 1 if metric in SHARES else 100
    cut_outputs = _test_details(run).get("cut_outputs") or 0
    return bool(ceiling < top - MARGINS[metric] and cut_outputs > run.data["rows"]["test"] / 2)


def _test_details(run: StoredRun) -> Record:
    return (run.record.get("details") or {}).get("test") or {}


def _class_sizes(run: StoredRun) -> list[float]:
    """Empty unless the run classifies. The table of classes reports a damaged record."""
    try:
        return [float(label["support"]) for label in _test_details(run)["per_class"]]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []
