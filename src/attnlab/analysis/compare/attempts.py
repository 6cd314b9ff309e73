"""What a table must know of the other attempts on its baselines."""

from dataclasses import replace

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.records.collect import Collection
from attnlab.runs.attempts import Attempt, absent_rows, parse_attempt
from attnlab.runs.stored_sweep import StoredSweep


def with_attempts(table: ComparedRows, sweep: StoredSweep, found: Collection, left_out: int) -> ComparedRows:
    """`left_out` counts the versions in the sweep's record that the table does not show."""
    if not sweep.keeps_attempts:
        return table
    rows = table.rows if sweep.is_adaptive else [replace(row, attempt=_attempt_of(row, sweep)) for row in table.rows]
    own = [row.attempt for row in rows if row.attempt]
    shown = {(attempt.code, attempt.parts) for attempt in own}
    earlier = {
        other.version
        for other in sweep.attempts
        if (other.code, other.parts) not in shown and any(_is_version_of(other, attempt) for attempt in own)
    }
    # The record also has the rows that --where hides, and those of the sweep's other tables.
    recorded = [parse_attempt(row["attempt"]) for row in sweep.record.get("rows", []) if row.get("attempt")]
    absent = absent_rows({*own, *recorded}, sweep.attempts)
    if not sweep.max_seeds:  # these count already
        absent = {attempt for attempt in absent if attempt.version not in earlier}
    return replace(
        table,
        rows=rows,
        attempts=[attempt for attempt in found.attempts if any(map(attempt.counts_for, own))],
        absent_rows=len(absent),
        earlier_versions=max(len(earlier), left_out),
    )


def _attempt_of(row: Row, sweep: StoredSweep) -> Attempt | None:
    """A sweep with listed seeds can show several versions of a row, and rows that earlier commands asked for."""
    versions = {(run.group, run.code, run.parts) for run in row.runs}
    asked = [own.attempt for own in sweep.rows if own.attempt and own.labels.items() <= row.labels.items()]
    if not versions:
        return next(iter(asked), None)
    return next((attempt for attempt in [*asked, *sweep.attempts] if attempt.version in versions), None)


def _is_version_of(other: Attempt, ours: Attempt) -> bool:
    """An idea may move to a new name or a new file, so all plugins on one baseline are versions of each other."""
    return other.shares_baseline(ours) and (other.name == ours.name or bool(other.plugins and ours.plugins))
