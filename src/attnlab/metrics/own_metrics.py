"""A run's stored predictions, and their scores in the metrics of the loaded plugins."""

from collections.abc import Iterable

from attnlab import registry
from attnlab.metrics import score
from attnlab.runs.stored_run import HELD_OUT, StoredRun, number


def stored_texts(run: StoredRun, split: str) -> tuple[list[str], list[str]] | None:
    """The predictions and the references. None for a task without them, or if a file is missing or damaged."""
    try:
        paths = (run.folder / f"{split}.{kind}.txt" for kind in ("predictions", "references"))
        predictions, references = (path.read_bytes().decode().split("\n")[:-1] for path in paths)
    except (OSError, ValueError):
        return None
    return (predictions, references) if predictions and len(predictions) == len(references) else None


def add_own_metrics(runs: Iterable[StoredRun], only: str | None = None) -> None:
    """These scores are never stored, so editing a metric trains nothing again."""
    metrics = [part for name, part in registry.parts("metric").items() if not part.is_builtin and only in (None, name)]
    for run in (run for run in runs if metrics and run.status == "finished"):
        texts = {split: found for split in HELD_OUT if (found := stored_texts(run, split))}
        for part in metrics if len(texts) == len(HELD_OUT) else []:
            if f"test_{part.name}" not in run.figures:
                run.figures |= {f"{split}_{part.name}": number(score(part, *texts[split])) for split in HELD_OUT}
                run.directions[part.name] = part.trait("better")
