"""What a perfect model would score. If that is not the top score, something other than the model costs points."""

import math
from dataclasses import dataclass, field

import numpy as np

from attnlab.config.schema import DecodeConfig
from attnlab.data.store import other_answers
from attnlab.data.tokens import Split
from attnlab.errors import counted
from attnlab.metrics import score
from attnlab.tasks.answering import Answering
from attnlab.tasks.base import Evaluation, Task, one_line

MOST_ROWS = 5000
FAULTLESS = "this sentence has enough words for every score"  # against itself it gives each metric's top
SLIGHT, LARGE = 0.01, 0.05  # shares of the top score


@dataclass(frozen=True)
class Ceiling:
    """Each dictionary has the task's built-in metrics."""

    scores: dict[str, float] = field(default_factory=dict)  # of the references, after the tokenizer and the limit
    unlimited: dict[str, float] = field(default_factory=dict)  # the same without the output limit
    top: dict[str, float] = field(default_factory=dict)
    text_metrics: tuple[str, ...] = ()  # all that are computed from the outputs, also the user's
    warning: str | None = None

    def holds_down(self, achieved: dict[str, float]) -> list[str]:
        """The metrics in which a model's score says more about the ceiling than about the model."""
        held = []
        for name, top in self.top.items():
            if self.unlimited[name] - self.scores[name] > LARGE * top:
                return list(self.text_metrics)
            lost, room = top - self.scores[name], self.scores[name] - achieved[name]
            if lost > SLIGHT * top and room < min(lost, LARGE * top):
                held.append(name)
        return held


def ceiling(task: Task, split: Split, decode: DecodeConfig) -> Ceiling:
    metrics = [metric for metric in task.config.parts("metric") if metric.is_builtin]  # a user's has no known top
    if not isinstance(task, Answering) or split.target is None or not metrics:
        return Ceiling()
    rows = np.arange(0, len(split.texts), math.ceil(len(split.texts) / MOST_ROWS))
    texts, targets = split.texts.take(rows), split.target.take(rows)
    references = [one_line(text) for text in texts["target"].to_pylist()]
    limits = task.token_limits(split, decode)[rows].tolist()

    def scores(outputs: list[str]) -> dict[str, float]:
        evaluation = Evaluation({}, outputs, references, other_references=other_answers(texts))
        task.score(evaluation)
        return evaluation.metrics

    def written(rows: list[list[int]]) -> list[str]:
        return [one_line(task.tokenizer.decode(ids)) for ids in rows]

    top = {metric.name: score(metric, [FAULTLESS], [FAULTLESS]) for metric in metrics}
    limited = scores(written([ids[:limit] for ids, limit in zip(targets, limits, strict=True)]))
    reached = {name: limited[name] for name in top}
    short = [name for name in top if _is_below(reached, top, name)]
    if not short:
        return Ceiling(reached, reached, top, tuple(limited))
    exact, whole = scores(references), scores(written(targets))
    causes = []
    if any(_is_below(reached, whole, name) for name in short):
        cut = sum(len(ids) > limit for ids, limit in zip(targets, limits, strict=True))
        remedy = _longer_limit(task, int(split.target.lengths.max()))
        causes.append(f"The output limit cuts {cut:,} of {counted(len(rows), 'reference')}: {remedy}.")
    if any(_is_below(whole, exact, name) for name in short):
        unknown = sum(task.tokenizer.unknown in ids for ids in targets)
        causes.append(
            f"{unknown:,} of {len(rows):,} references have text outside the vocabulary: set data.tokenizer=bpe."
            if unknown
            else "The tokenizer changes the references when it encodes and decodes them: use data.tokenizer=bpe."
        )
    if any(_is_below(exact, top, name) for name in short):
        causes.append(
            "The metric finds too few words in some references. They are empty or very short, or "
            "data.target_language does not name their language."
        )
    listed = ", ".join(f"{name} {_rounded_down(reached[name])} of {top[name]:.0f}" for name in short)
    warning = f"A model that wrote every reference exactly would score only {listed}. {' '.join(causes)}"
    return Ceiling(reached, whole, top, tuple(limited), warning)


def _longer_limit(task: Answering, longest: int) -> str:
    """Enough for every held-out reference and its [END], not only for the split that was looked at."""
    needed = max(longest, task.longest_reference) + 1
    if needed > task.target_length + 1:
        return f"set decode.max_new_tokens and data.max_target_length to {needed}"
    return f"set decode.max_new_tokens to {needed}"


def _is_below(ours: dict[str, float], theirs: dict[str, float], name: str) -> bool:
    return ours[name] < theirs[name] - 1e-6


def _rounded_down(score: float) -> str:
    return f"{np.floor(score * 1000) / 1000:g}"
