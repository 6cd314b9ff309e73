"""How much a difference depends on which examples are in the test set: the paired bootstrap."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from attnlab import registry
from attnlab.analysis.compare.comparison import Row
from attnlab.errors import UserError
from attnlab.files import read_json
from attnlab.metrics import score
from attnlab.metrics.own_metrics import stored_texts
from attnlab.runs.records import ENOUGH_SEEDS, INPUT_NUMBERS
from attnlab.runs.stored_run import StoredRun

RESAMPLES = 1000


@dataclass(frozen=True)
class Counts:
    """A metric as a function of how often each example is drawn, so that a resample needs no text."""

    examples: int
    score: Callable[[np.ndarray], float]


def add_test_set_noise(rows: list[Row], metric: str) -> list[Row]:
    """For rows whose listed seeds are too few. Each side's score on a resample is its mean over seeds."""
    resampled: dict[str, np.ndarray | None] = {}
    # Runs on one test set must get the same resamples, though a format 1 run may lack the file.
    files = {
        _test_set(run): run.folder / INPUT_NUMBERS
        for row in rows
        for run in row.finished
        if INPUT_NUMBERS in (run.record.get("files") or ())
    }

    def mean_over_seeds(row: Row) -> np.ndarray | None:
        seeds = []
        for run in row.finished:
            if run.id not in resampled:
                resampled[run.id] = _resampled_scores(run, metric, files.get(_test_set(run)))
            seeds.append(resampled[run.id])
        return None if any(scores is None for scores in seeds) else np.array(seeds).mean(axis=0)

    def with_noise(row: Row) -> Row:
        if not row.baseline or row.difference is None or row.judgement.is_paired:
            return row
        if min(row.n, row.baseline.n) >= ENOUGH_SEEDS:
            return row
        ours, theirs = mean_over_seeds(row), mean_over_seeds(row.baseline)
        if ours is None or theirs is None:
            return row
        low, high = np.percentile(ours - theirs, [2.5, 97.5])
        return replace(row, test_set_noise=(float(low), float(high)))

    return [with_noise(row) for row in rows]


def _test_set(run: StoredRun) -> str | None:
    return run.data["fingerprints"].get("test")


def _input_numbers(file: Path | None, examples: int) -> np.ndarray | None:
    """Without a file, every example has an input of its own. None if the file is lost or damaged."""
    if file is None:
        return np.arange(examples)
    with suppress(UserError, ValueError, TypeError):
        return np.unique(np.array(read_json(file), dtype=int).reshape(examples), return_inverse=True)[1]
    return None


def _resampled_scores(run: StoredRun, metric: str, numbers_file: Path | None) -> np.ndarray | None:
    """None unless the stored predictions give the recorded score again: a loss, for one, does not follow from them."""
    texts, recorded = stored_texts(run, "test"), run.figures.get(f"test_{metric}")
    counts = _counts(run, metric, *texts) if texts else None
    if not counts or recorded is None:
        return None
    if not math.isclose(counts.score(np.ones(counts.examples)), recorded, abs_tol=1e-6):
        return None
    inputs = _input_numbers(numbers_file, counts.examples)
    if inputs is None or not inputs.any():  # one input alone shows no noise
        return None
    # Copies are no independent evidence, so an input is drawn with all its rows.
    size = int(inputs.max()) + 1
    random = np.random.default_rng(0)  # one seed, so every run gets the same resamples
    times_drawn = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    return np.array([counts.score(times[inputs]) for times in times_drawn])


def _counts(run: StoredRun, metric: str, predictions: list[str], references: list[str]) -> Counts | None:
    if run.classifies and metric in ("accuracy", "macro_f1"):
        numbers = {label: number for number, label in enumerate(dict.fromkeys(predictions + references))}
        chosen, true = (np.array([numbers[text] for text in texts], dtype=int) for texts in (predictions, references))
        return _mean(chosen == true) if metric == "accuracy" else Counts(len(true), partial(_macro_f1, chosen, true))
    if metric in run.signatures:
        from attnlab.metrics.bleu import scorers  # here, because sacreBLEU is slow to import

        scorer = scorers(references, run.data.get("target_language"), bool(run.config.get("data.lowercase"))).get(
            metric
        )
        if scorer:
            statistics = np.array(scorer._extract_corpus_statistics(predictions, [references]), dtype=float)
            return Counts(
                len(statistics), lambda times: scorer._compute_score_from_stats((times @ statistics).tolist()).score
            )
    part = registry.parts("metric").get(metric)
    if part:
        with suppress(UserError):  # a user's metric may need more than one example
            return _mean(
                np.array([score(part, [ours], [theirs]) for ours, theirs in zip(predictions, references, strict=True)])
            )
    return None


def _mean(scores: np.ndarray) -> Counts:
    return Counts(len(scores), lambda times: float(times @ scores.astype(float)) / float(times.sum()))


def _macro_f1(chosen: np.ndarray, true: np.ndarray, times: np.ndarray) -> float:
    """Over the classes that are predicted or true somewhere, as in scikit-learn. Both are given by number."""
    either = np.bincount(np.concatenate([chosen, true]), np.tile(times, 2))
    right = np.bincount(true, times * (chosen == true), minlength=len(either))
    return float(np.mean(2 * right[either > 0] / either[either > 0]))
