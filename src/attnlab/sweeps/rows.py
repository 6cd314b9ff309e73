"""From a sweep's cells to its plan: the rows, their baseline, their matched sizes and the values to tune."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from attnlab.config.compose import Composed
from attnlab.errors import UserError
from attnlab.job.job import Job
from attnlab.job.plan import Planner
from attnlab.runs.composer import Composer
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.sweeps.attempts import with_attempts
from attnlab.sweeps.cells import cell_name, compose_cell
from attnlab.sweeps.grid import Cell, Grid
from attnlab.sweeps.ladder import Rungs, ladder_of
from attnlab.sweeps.matching import match
from attnlab.sweeps.plan import PlannedRow, SweepPlan, baseline_of
from attnlab.sweeps.tuning import check_tuned_key, plan_trials
from attnlab.sweeps.vocabularies import sweep_metric
from attnlab.verdicts.rounds import round_ends
from attnlab.verdicts.tuning import TUNING_SEEDS

log = logging.getLogger("attnlab")

RowJobs = dict[PlannedRow, Job]  # a job of each row, before any matching or tuning


def plan_sweep(
    grid: Grid, cells: list[tuple[Cell, Job]], composer: Composer, planner: Planner
) -> tuple[SweepPlan, int]:
    """Also returns the number of rows that are left out, because sweep.match cannot match them."""
    options = grid.options
    rows = _rows(grid, cells)
    ladder = ladder_of(grid)
    compared = _compared(grid, rows)
    _check(grid, rows, compared)
    if ladder:
        rows = Rungs(grid, ladder, partial(compose_row, composer, grid), planner).of(list(rows), compared)
    planned = len(rows)
    metric = sweep_metric(grid, rows, compared)
    if options.match:
        rows = _matched(grid, rows, compared, composer)
    if options.tune:
        rows = _tuned(grid, rows, composer)
    auto_seeds = tuple(range(options.max_seeds)) if grid.is_auto else ()
    plan = SweepPlan(tuple(rows), compared, auto_seeds, options.tune, metric, options.margin, ladder)

    def untuned_job(row: PlannedRow) -> Job:
        is_resized = row.match and row.match.key
        return planner.plan(compose_row(composer, grid, row, {})) if is_resized else rows[row]

    return with_attempts(plan, untuned_job), planned - len(rows)


def compose_row(composer: Composer, grid: Grid, row: PlannedRow, more: dict[str, Any]) -> Composed:
    values = row.values | more
    seed = values.pop("seed", row.seeds[0])
    return compose_cell(composer, grid, values | {"seed": seed})


def _rows(grid: Grid, cells: list[tuple[Cell, Job]]) -> RowJobs:
    by_labels = defaultdict(list)
    for cell, job in cells:
        by_labels[repr([cell[key] for key in grid.swept])].append((cell, job))
    rows = {}
    for own_cells in by_labels.values():
        first, job = own_cells[0]
        labels = {key: first[key] for key in grid.swept}
        values = {key: value for key, value in first.items() if key != "seed"}
        seeds = range(ENOUGH_SEEDS) if grid.is_auto else [own_job.config.seed for _, own_job in own_cells]
        rows[PlannedRow(labels, values, tuple(seeds), job.config.headline_metric)] = job
    return rows


def _compared(grid: Grid, rows: RowJobs) -> dict[str, Any]:
    """The key that is compared, with the baseline's value. It must be known before any run has a score."""
    values = {key: [row.labels[key] for row in rows] for key in grid.swept}
    varying = [key for key in grid.swept if any(value != values[key][0] for value in values[key])]
    comparable = [key for key in varying if key != grid.options.ladder and not _changes_the_test(key, rows)]
    comparable.sort(key=lambda key: key != "variant")  # a study's variants are compared within its grid
    for key in comparable:
        if key in grid.baseline and grid.baseline[key] in values[key]:
            return {key: grid.baseline[key]}
    return {comparable[0]: values[comparable[0]][0]} if comparable else {}


def _changes_the_test(key: str, rows: RowJobs) -> bool:
    """Whether no two of its values share a task and a test set, as with corpora."""
    values_by_test = defaultdict(set)
    for row, job in rows.items():
        values_by_test[job.config.task, job.corpus.fingerprints["test"]].add(repr(row.labels[key]))
    return all(len(values) == 1 for values in values_by_test.values())


def _has_a_pair(rows: RowJobs, compared: dict[str, Any]) -> bool:
    """Whether some row has a baseline that differs from it."""
    for row, job in rows.items():
        baseline = baseline_of(row, list(rows), compared)
        if baseline and rows[baseline].folder != job.folder:
            return True
    return False


def _check(grid: Grid, rows: RowJobs, compared: dict[str, Any]) -> None:
    options = grid.options
    if options.ladder and not _has_a_pair(rows, compared):
        raise UserError(
            f"The values of {options.ladder} are the ladder's rungs, so they are not compared with each other. "
            "A ladder also needs a baseline and a different row with the same test set. Give another key several "
            "values, as in model.pe=sin,rope."
        )
    if (grid.is_auto or options.match) and not _has_a_pair(rows, compared):
        raise UserError(
            f"{'seed=auto' if grid.is_auto else 'sweep.match'} needs a baseline and at least one different row "
            "with the same test set, and this sweep has no such pair. Give a key several values, as in "
            "model.pe=sin,rope."
        )
    if options.tune and set(TUNING_SEEDS) & set(grid.values["seed"]):
        raise UserError(
            f"sweep.tune uses seed {TUNING_SEEDS[0]} and the next two for tuning, so the comparison cannot use them "
            "too. Choose other seeds."
        )
    if options.tune:
        check_tuned_key(options.tune, next(iter(rows.values())).config, grid.swept, bool(options.match))
    last = round_ends(options.max_seeds)[-1]
    if grid.is_auto and last != options.max_seeds:
        ends = ", ".join(map(str, round_ends(100)))
        log.info(
            f"Rounds end at {ends} seeds, so with sweep.max_seeds={options.max_seeds} a row gets at most {last} seeds."
        )


def _matched(grid: Grid, rows: RowJobs, compared: dict[str, Any], composer: Composer) -> RowJobs:
    """A row that no width can match is left out. Its verdict would be read as one between models of equal size."""
    kind = str(grid.options.match)
    unit = "parameters" if kind == "parameters" else "FLOPs per target"
    matched = {}
    refusals = []
    topless = []
    any_rung = {grid.options.ladder: None} if grid.options.ladder else {}
    for row, job in rows.items():
        baseline = baseline_of(row, list(rows), compared) or row
        found = match(kind, job, rows[baseline], partial(compose_row, composer, grid, row), grid.swept)
        name = cell_name(row.labels, tuple(row.labels))
        sizes = f"{found.size:,} {unit} against {found.target:,}"
        if not found.is_close:
            refusals.append(f"No width brings {name} within 2% of the baseline's size: it has {sizes}.")
            if row.rung == 0:
                topless.append(row.labels | any_rung)
            continue
        values = row.values
        if found.key:
            log.info(f"{name} is matched with {found.key}={found.value}: {sizes}.")
            values = values | {found.key: found.value}
        matched[replace(row, values=values, match=found)] = job

    # Only a ladder's top rung counts as an attempt and is confirmed, so the lower rungs must not stay without it.
    matched = {row: job for row, job in matched.items() if row.labels | any_rung not in topless}
    remedy = "Use fewer heads or a wider model, or leave out sweep.match."
    if not _has_a_pair(matched, compared):
        raise UserError(" ".join([*refusals, remedy]))
    for refusal in refusals:
        log.warning(f"{refusal} So this row is left out. {remedy}")
    if topless and grid.options.ladder:
        log.warning("A row that is left out on the top rung is left out on the lower rungs too.")
    return matched


def _tuned(grid: Grid, rows: RowJobs, composer: Composer) -> RowJobs:
    key = str(grid.options.tune)
    tuned = {}
    reasons = {}  # why a row is not tuned
    lowest = min(row.rung for row in rows)
    for row, job in rows.items():
        trials = plan_trials(key, partial(compose_row, composer, grid, row))
        if isinstance(trials, str):
            reasons[row] = trials
            tuned[row] = job
        else:
            # On lower rungs, further seeds could cost more than all the rest that a ladder adds.
            trials = replace(trials, has_further_seeds=row.rung == 0, is_downward=row.rung > lowest)
            tuned[replace(row, trials=trials)] = job
    if len(reasons) == len(rows):
        reason = next(iter(reasons.values()))
        raise UserError(f"sweep.tune={key} cannot tune any row: {reason}. Tune another key, or change that setting.")
    for row, reason in reasons.items():
        log.info(f"{key} is not tuned for {cell_name(row.labels, tuple(row.labels))}: {reason}.")
    return tuned
