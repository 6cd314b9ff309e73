"""The history of an idea: each of its attempts, judged again from the runs that it had."""

from dataclasses import replace

from attnlab.analysis.compare.adaptive import adaptive_rows
from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.judging import judged
from attnlab.analysis.records.collect import Collection
from attnlab.runs.attempts import Attempt, absent_rows


def with_histories(tables: list[ComparedRows], found: Collection) -> list[ComparedRows]:
    """An idea is a row's name on one baseline, in whichever sweep it ran. A verdict of seed=auto is preferred."""
    every: dict[tuple[str, Attempt], Row] = {}
    for table in sorted(tables, key=lambda table: bool(table.max_seeds)):
        for row in [*_earlier_rows(table, found), *table.rows]:
            if row.attempt and row.runs and row.baseline and row.verdict != "baseline":
                every[table.metric, row.attempt] = row
    return [replace(table, histories=_histories(table, every)) for table in tables]


def idea_name(history: list[Row]) -> str:
    """The name that its current version has in the table."""
    return next(row.name for row in history if not row.is_replaced)


def _earlier_rows(table: ComparedRows, found: Collection) -> list[Row]:
    sweep = table.sweep
    if not sweep or not table.attempts or table.compared not in sweep.axes:
        return []
    rows = []
    for asked in sweep.earlier_rows:
        then = replace(sweep, rows=[row for row in asked if row.rung == 0], ladder=None)
        own = adaptive_rows(then, found, lambda _: table.metric, lambda _: table.metric)
        absent = absent_rows({row.attempt for row in own if row.attempt}, sweep.attempts)
        earlier = replace(table, columns=list(sweep.axes), rows=own, sweep=then, chosen=None, discarded=[])
        rows += judged(replace(earlier, absent_rows=len(absent))).rows
    return rows


def _histories(table: ComparedRows, every: dict[tuple[str, Attempt], Row]) -> list[list[Row]]:
    own = {row.attempt: row for row in table.rows if row.attempt and row.runs and not row.is_replaced}
    others = {at: replace(row, is_replaced=True) for (metric, at), row in every.items() if metric == table.metric}
    in_order = sorted((others | own).items(), key=lambda pair: pair[0].number)
    ideas = dict.fromkeys((attempt.baseline, attempt.name) for attempt in own)
    histories = [[row for at, row in in_order if (at.baseline, at.name) == idea] for idea in ideas]
    return [history for history in histories if len(history) > 1]
