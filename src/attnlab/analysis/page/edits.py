"""What each version of the code changed in the one before it."""

from dataclasses import dataclass
from itertools import pairwise

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.pooling import VERSION_COLUMNS, grouped
from attnlab.analysis.records.sources import edit_between


@dataclass(frozen=True)
class Edit:
    before: str  # a version's name
    after: str
    diff: str  # empty if the runs keep no copy of what changed


def edits(comparison: ComparedRows) -> list[Edit]:
    """For the attempts of each idea, or else for the versions that the table compares."""
    if comparison.kind == "leaderboard":
        return []
    others = [key for key in comparison.columns if key not in VERSION_COLUMNS]
    started = sorted((row for row in comparison.rows if row.runs), key=lambda row: row.runs[0].started)
    series = comparison.histories or grouped(started, lambda row: tuple(row.labels[key] for key in others))
    pairs = [(before.runs[0], after.runs[0]) for rows in series for before, after in pairwise(rows)]
    by_names = {(before.revision, after.revision): (before, after) for before, after in pairs}
    return [Edit(*names, edit_between(*runs)) for names, runs in by_names.items() if names[0] != names[1]]
