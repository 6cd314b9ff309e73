"""Where each row of an adaptive sweep stands, and how many runs may still come."""

from dataclasses import dataclass

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.tables.numbers import show_difference
from attnlab.errors import counted
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.sweeps.grid import Grid
from attnlab.sweeps.record import PlannedRow
from attnlab.verdicts.rounds import round_ends
from attnlab.verdicts.tuning import MOST_VALUES

FEWEST_VALUES = 3  # a best one, and a worse one on each side


@dataclass(frozen=True)
class Outlook:
    rows: list[tuple[str, str, str]]  # the name, the stage, and the difference with its interval
    fewest: int  # runs that have not ended yet
    most: int
    in_series: int = 0  # of the runs that are not planned yet, the most that must each wait for the one before


def outlook(tables: list[ComparedRows], planned: dict[Row, PlannedRow], ended: set[str], grid: Grid) -> Outlook:
    ends, in_series = round_ends(grid.options.max_seeds), 0
    first = ENOUGH_SEEDS if grid.is_auto else len(grid.values["seed"])
    waiting = [row for table in tables for row in table.rows if row.judgement.progress == "waiting"]
    open_rows = {*waiting, *(row.baseline for row in waiting)}
    asked = {
        row: [job.folder.name for job in (*plan.trial_jobs.values(), *plan.jobs.values())]
        for row, plan in planned.items()
    }
    fewest = most = len({id for ids in asked.values() for id in ids} - ended)
    further: dict[str, tuple[int, int]] = {}  # rows with equal settings share their runs, and count once
    for row, plan in planned.items():
        low = high = series = 0
        if row.search and row.search.state == "waiting" and plan.trials:
            values = len(plan.trials.ladder)
            inner = plan.trials.ladder[0] != plan.trials.start != plan.trials.ladder[-1]
            low = max(0, FEWEST_VALUES - len(row.search.tried)) * (values > FEWEST_VALUES and inner) + first
            high = min(MOST_VALUES, values) - len(row.search.tried) + first
            series = high - first + 1
        if row in open_rows:
            high += ends[-1] - max(first, len(plan.jobs))
            series += sum(end > max(first, len(plan.jobs)) for end in ends)
        in_series = max(in_series, series)
        before = further.get(asked[row][0], (0, 0))
        further[asked[row][0]] = max(low, before[0]), max(high, before[1])
    lines = [
        (row.name, _stage(row, plan, ended, row in open_rows), _so_far(row, table))
        for table in tables
        for row in table.rows
        if (plan := planned[row])
    ]
    fewest += sum(low for low, _ in further.values())
    return Outlook(lines, fewest, most + sum(high for _, high in further.values()), in_series)


def _stage(row: Row, plan: PlannedRow, ended: set[str], is_open: bool) -> str:
    if row.search and row.search.value is None:
        done = sum(job.folder.name in ended for job in plan.trial_jobs.values())
        return "tuning failed" if row.search.state == "failed" else f"tuning, value {done + 1}"
    done = sum(job.folder.name in ended for job in plan.jobs.values())
    if done < len(plan.jobs):
        return f"seed {done + 1} of {len(plan.jobs)}"
    return f"{counted(done, 'seed')}, {'waiting' if is_open else row.verdict or 'done'}"


def _so_far(row: Row, table: ComparedRows) -> str:
    difference, low, high = show_difference(row.judgement, table.metric)
    return f"{difference} {table.metric}{f' ({low} … {high})' if low else ''}" if difference else ""
