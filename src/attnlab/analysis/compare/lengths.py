"""A row's scores at the lengths of `data.eval_lengths`."""

import re

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.verdicts.stats import Summary

AT_LENGTH = ("strict_match", "accuracy")  # the metrics that a diagnostic task gives at each length


def length_metric(comparison: ComparedRows) -> str:
    name = comparison.metric.partition("_at_")[0]
    return name if name in AT_LENGTH else AT_LENGTH[0]


def training_length(row: Row) -> int:
    return int(row.finished[0].config["data.length"])


def by_length(row: Row, metric: str) -> dict[float, Summary | None]:
    """Test scores, with that at the training length. Empty if the row was scored at no other."""
    if not row.finished or not row.finished[0].config.get("data.eval_lengths"):
        return {}
    found = (re.fullmatch(rf"test_{metric}_at_(\d+)", name) for name in row.finished[0].figures)
    names = {int(match[1]): match[0] for match in found if match} | {training_length(row): f"test_{metric}"}
    return {length: row.summary(names[length]) for length in sorted(names)}
