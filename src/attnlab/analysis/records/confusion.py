"""A classifier's confusion matrix, which a record holds whole or as a list of its filled cells."""

from typing import Any

import numpy as np

MOST_CLASSES, SHOWN_OF_MORE = 100, 25


def summed_confusion(details: list[dict[str, Any]], classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes to show, their counts summed over the runs, and how many examples each of them has.

    Of very many classes, those with the most errors are shown.
    """
    true, predicted, count = np.concatenate([_cells(seed, classes) for seed in details]).T
    shown = np.arange(classes)
    if classes > MOST_CLASSES:
        wrong = np.where(true != predicted, count, 0)
        errors = np.bincount(true, wrong, classes) + np.bincount(predicted, wrong, classes)
        shown = np.sort(np.argsort(-errors, kind="stable")[:SHOWN_OF_MORE])
    place = np.full(classes, len(shown))  # the others share a last row and column
    place[shown] = np.arange(len(shown))
    matrix = np.zeros((len(shown) + 1, len(shown) + 1), dtype=int)
    np.add.at(matrix, (place[true], place[predicted]), count)
    return shown, matrix[:-1, :-1], matrix[:-1].sum(axis=1)


def _cells(details: dict[str, Any], classes: int) -> np.ndarray:
    if "confusion_cells" in details:
        return np.array(details["confusion_cells"], dtype=int).reshape(-1, 3)
    matrix = np.array(details["confusion"], dtype=int).reshape(classes, classes)
    return np.column_stack([*matrix.nonzero(), matrix[matrix != 0]])
