"""What a perfect model would score. If that is not the top score, something other than the model costs points."""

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


def ceiling(task: Task, split: Split, decode: DecodeConfig) -> tuple[dict[str, float], str | None]:
    """The scores of the references once they have passed the tokenizer and the output limit, and a warning."""
    if not isinstance(task, Answering) or split.target is None:
        return {}, None
    metrics = [metric for metric in task.config.parts("metric") if metric.is_builtin]  # a user's has no known top
    names = [metric.name for metric in metrics]
    if not names:
        return {}, None
    rows = np.arange(len(split.texts))[:: -(-len(split.texts) // MOST_ROWS)]
    texts, targets = split.texts.take(rows), split.target.take(rows)
    references = [one_line(text) for text in texts["target"].to_pylist()]
    limits = [
        task.token_limit(length, decode) for length in split.source.lengths[rows].clip(0, task.max_length).tolist()
    ]

    def scores(outputs: list[str]) -> dict[str, float]:
        evaluation = Evaluation({}, outputs, references, other_references=other_answers(texts))
        task.score(evaluation)
        return {name: evaluation.metrics[name] for name in names}

    def written(rows: list[list[int]]) -> list[str]:
        return [one_line(task.tokenizer.decode(ids)) for ids in rows]

    top = {metric.name: score(metric, [FAULTLESS], [FAULTLESS]) for metric in metrics}
    reached = scores(written([ids[:limit] for ids, limit in zip(targets, limits, strict=True)]))
    short = [name for name in names if _is_below(reached, top, name)]
    if not short:
        return reached, None
    exact, whole = scores(references), scores(written(targets))
    causes = []
    if any(_is_below(reached, whole, name) for name in short):
        cut = sum(len(ids) > limit for ids, limit in zip(targets, limits, strict=True))
        needed = max(map(len, targets)) + 1
        keys = "decode.max_new_tokens" + " and data.max_target_length" * (needed > task.config.data.target_length + 1)
        causes.append(f"The output limit cuts {cut:,} of {counted(len(rows), 'reference')}: set {keys} to {needed}.")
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
    return reached, f"A model that wrote every reference exactly would score only {listed}. {' '.join(causes)}"


def _is_below(ours: dict[str, float], theirs: dict[str, float], name: str) -> bool:
    return ours[name] < theirs[name] - 1e-6


def _rounded_down(score: float) -> str:
    return f"{np.floor(score * 1000) / 1000:g}"
