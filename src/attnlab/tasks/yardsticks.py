"""The floor and the ceiling of a finished run's scores, as fields of its record. docs/formats.md describes them."""

import math
from typing import Any

from attnlab.data.tokens import Split
from attnlab.tasks.base import Evaluation, Task
from attnlab.tasks.ceiling import ceiling


def yardsticks(task: Task, splits: dict[str, Split], evaluations: dict[str, Evaluation]) -> dict[str, Any]:
    trained = task.training_counts(splits["train"])
    trivial = {}
    for name, evaluation in evaluations.items():
        scores = task.trivial_scores(splits["train"], trained, splits[name])
        trivial[name] = _in_the_metrics_of(evaluation, scores)
    perfect = ceiling(task, splits["test"], task.config.decode)
    held_down = perfect.holds_down(evaluations["test"].metrics)
    return {"trivial": trivial, "ceiling_binds": held_down, "ceiling_advice": perfect.warning if held_down else None}


def _in_the_metrics_of(evaluation: Evaluation, scores: dict[str, float]) -> dict[str, float]:
    trivial = {}
    for name, value in evaluation.metrics.items():
        if name in scores:
            trivial[name] = scores[name]
        elif name.startswith(("loss_at_", "perplexity_at_")):  # a unigram model uses no context
            trivial[name] = scores[name.partition("_at_")[0]]
        elif name.startswith("bits_per_") and evaluation.metrics["loss"]:  # the loss in another unit
            trivial[name] = scores["loss"] * value / evaluation.metrics["loss"]
    return {name: value for name, value in trivial.items() if math.isfinite(value)}
