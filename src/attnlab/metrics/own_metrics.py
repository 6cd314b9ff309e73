"""A run's stored predictions, and their scores in the metrics of the loaded plugins."""

from collections.abc import Iterable

from attnlab import registry
from attnlab.metrics import best_score
from attnlab.metrics.stored import stored_answers
from attnlab.registry import Part
from attnlab.runs.stored_run import HELD_OUT, StoredRun, number


def stored_texts(run: StoredRun, split: str) -> tuple[list[str], list[str]] | None:
    """The predictions, and the first right answer of each. None if the run has none."""
    stored = stored_answers(run.folder, split)
    if stored is None:
        return None
    predictions, answers = stored
    return predictions, [choices[0] for choices in answers]


def add_own_metrics(runs: Iterable[StoredRun], only: str | None = None) -> None:
    """These scores are never stored, so editing a metric trains nothing again."""
    metrics = [part for name, part in registry.parts("metric").items() if not part.is_builtin and only in (None, name)]
    for run in runs:
        if metrics and run.status == "finished":
            _add_scores(run, [metric for metric in metrics if f"test_{metric.name}" not in run.figures])


def _add_scores(run: StoredRun, metrics: list[Part]) -> None:
    texts = {}
    for split in HELD_OUT:
        stored = stored_answers(run.folder, split)
        if stored is None:
            return
        texts[split] = stored
    for metric in metrics:
        for split, (predictions, answers) in texts.items():
            run.figures[f"{split}_{metric.name}"] = number(best_score(metric, predictions, answers))
        run.directions[metric.name] = metric.trait("better")
