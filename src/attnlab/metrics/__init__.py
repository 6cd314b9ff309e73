"""Scores that compare predictions with references, both as lists of text. Nothing here imports torch."""

import math
from pathlib import Path

from attnlab import registry
from attnlab.errors import UserError
from attnlab.metrics.stored import stored_answers
from attnlab.registry import Part
from attnlab.runs.plugins import explained
from attnlab.runs.records import Record


def score(metric: Part, predictions: list[str], references: list[str]) -> float:
    with explained():
        value = metric.load()(list(predictions), list(references))
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{metric.file}, line {metric.line}: {metric} must return one number, not {value!r}."
        ) from error


def best_score(metric: Part, predictions: list[str], answers: list[list[str]]) -> float:
    """`answers` has the right answers of each example. The one that gives its prediction the best score counts."""
    pairs = zip(predictions, answers, strict=True)
    return score(metric, predictions, [_closest(metric, prediction, choices) for prediction, choices in pairs])


def users_scores(predictions: list[str], answers: list[list[str]]) -> dict[str, float]:
    """By every metric that a plugin has registered. These are never stored, so editing one trains nothing again."""
    if not predictions:
        return {}
    metrics = [part for part in registry.parts("metric").values() if not part.is_builtin]
    return {part.name: best_score(part, predictions, answers) for part in metrics}


def with_users_scores(folder: Path, record: Record) -> dict[str, dict[str, float]]:
    """A run's recorded scores by split, and those of the user's metrics on its stored predictions."""
    scores = {}
    for split, recorded in record.get("metrics", {}).items():
        stored = stored_answers(folder, split)
        scores[split] = recorded | users_scores(*stored) if stored else recorded
    return scores


def _closest(metric: Part, prediction: str, choices: list[str]) -> str:
    if len(choices) == 1:
        return choices[0]
    try:
        scores = {choice: score(metric, [prediction], [choice]) for choice in choices}
    except UserError:
        scores = {}
    if scores and not any(map(math.isnan, scores.values())):
        best = min if metric.better == "lower" else max
        return best(scores, key=scores.__getitem__)
    # A metric such as a correlation has no value for one example. The answer with most shared words stands in.
    token_f1 = registry.find("metric", "token_f1")
    return max(choices, key=lambda choice: score(token_f1, [prediction], [choice]))
