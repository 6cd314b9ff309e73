"""A ladder's table as lines: each follows one variant from the lowest rung to the top."""

from dataclasses import replace

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.runs.folder import DONE
from attnlab.verdicts.ladder import Rung, climb


def lines(comparison: ComparedRows) -> list[list[Row]]:
    """Empty unless the comparison is a ladder."""
    if not comparison.ladder:
        return []
    keys = [key for key in comparison.columns if key not in (comparison.ladder, comparison.chosen)]
    rows = sorted(comparison.rows, key=lambda row: row.rung)
    return grouped(rows, lambda row: tuple(row.labels[key] for key in keys))


def top_rung(comparison: ComparedRows) -> ComparedRows:
    """A ladder's highest rung that has runs, as a plain comparison. Any other comparison stays as it is."""
    if not comparison.ladder:
        return comparison
    top = max((row.rung for row in comparison.rows if row.runs), default=0)
    rows = [row for row in comparison.rows if row.rung == top]
    return replace(comparison, rows=rows, discarded=[row for row in comparison.discarded if row.rung == top])


def with_speedups(comparison: ComparedRows, baselines: dict[Row, Row | None], judged: dict[Row, Row]) -> list[Row]:
    """`judged` has each row with its verdict. There it may have lost runs that the other rungs can be paired with."""
    rows = dict(judged)
    for line in lines(comparison):
        if all(baselines.get(row) in (None, row) for row in line):
            continue
        rungs = [_rung(row, baselines.get(row), judged[row]) for row in line]
        found = climb(rungs, comparison.metric, in_rounds=bool(comparison.max_seeds))
        for number, row in enumerate(line):
            rows[row] = replace(
                judged[row],
                speedup=found.speedups.get(number),
                time_speedup=found.time_speedups.get(number),
                climb=found if row is line[-1] and row.rung == 0 else None,
            )
    return [rows[row] for row in comparison.rows]


def _rung(row: Row, baseline: Row | None, judged: Row) -> Rung:
    if baseline is None:
        return Rung(row.runs, [], judged.judgement)
    if judged.judgement.seeds:  # seed=auto
        is_complete = judged.judgement.progress in ("done", "open")
    else:
        is_complete = all(side.runs and set(side.counts) <= set(DONE) for side in (row, baseline))
    return Rung(row.runs, baseline.runs, judged.judgement, is_complete)
