"""The predictions and right answers in a run's folder, so that a metric can be computed without the model."""

import json
from pathlib import Path


def text_files(stem: str, predictions: list[str], answers: list[list[str]]) -> dict[str, bytes]:
    """The contents by file name. `answers` has the right answers of each example."""
    if not predictions:
        return {}
    lines = {f"{stem}.predictions.txt": predictions, f"{stem}.references.txt": [choices[0] for choices in answers]}
    if any(len(choices) > 1 for choices in answers):
        lines[f"{stem}.answers.jsonl"] = [json.dumps(choices) for choices in answers]
    return {name: "".join(f"{line}\n" for line in content).encode() for name, content in lines.items()}


def stored_answers(folder: Path, split: str) -> tuple[list[str], list[list[str]]] | None:
    """The predictions, and the right answers of each. None for a task without them, or if a file is damaged."""
    several = folder / f"{split}.answers.jsonl"
    try:
        predictions = _lines(folder / f"{split}.predictions.txt")
        if several.exists():
            answers = [json.loads(line) for line in _lines(several)]
        else:
            answers = [[line] for line in _lines(folder / f"{split}.references.txt")]
    except (OSError, ValueError):
        return None
    return (predictions, answers) if predictions and len(predictions) == len(answers) else None


def _lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]
