"""Writing sweep.json. Repeating a sweep with more seeds or values extends the record that it has."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from attnlab.config.build import show
from attnlab.config.overrides import command_line, written
from attnlab.files import write_json
from attnlab.job.job import Job
from attnlab.job.plan import ONCE_ONLY
from attnlab.messages import invocation
from attnlab.runs.attempts import Attempt, parse_attempt
from attnlab.runs.composer import Composer
from attnlab.runs.folder import sweeps_lock
from attnlab.runs.names import is_named, with_name
from attnlab.runs.records import ENOUGH_SEEDS, FORMAT, SWEEP, Record, now
from attnlab.runs.stored_sweep import parse_sweep
from attnlab.sweeps.attempts import FIRST_FRESH_SEED
from attnlab.sweeps.grid import Grid, arguments_of
from attnlab.sweeps.name import short_name
from attnlab.sweeps.plan import PlannedRow, Request
from attnlab.sweeps.record_folder import fixed_values, record_folder
from attnlab.sweeps.state import SweepState
from attnlab.verdicts.tuning import TUNING_SEED


def record_sweep(state: SweepState, published: Any) -> Path:
    """Returns the record's folder."""
    outputs = state.distinct_jobs[0].folder.parent.parent
    with sweeps_lock(outputs):
        folder, old = record_folder(outputs / "sweeps", state.grid)
        record = _extended(old, folder.name, state, published)
        if state.grid.options.name or is_named(old):
            record = with_name(record, folder.name)
        folder.mkdir(parents=True, exist_ok=True)
        write_json(folder / SWEEP, record)
    return folder


def published_figures(grid: Grid, composer: Composer, jobs: list[Job]) -> Any:
    """A study's published figures belong to its own corpus, languages, classes and split."""
    if grid.study.published is None:
        return None
    own = composer.files([f"study={written(grid.study_name)}"])["data"]
    keys = ("name", "source", "target", "classes", "split")
    is_own = all(show(getattr(job.config.data, key)) == show(own.get(key)) for job in jobs for key in keys)
    return grid.study.published if is_own else None


def _extended(old: Record, name: str, state: SweepState, published: Any) -> Record:
    grid = state.grid
    ladder = state.plan.ladder
    swept = list(parse_sweep(old).swept if old else grid.swept)
    keys = list(dict.fromkeys([*swept, ladder.key] if ladder else swept))
    typed = {key: values[0] for key, values in grid.values.items()}
    labels = {row: {key: (typed | row.labels)[key] for key in keys} for row in state.plan.rows}
    ids = {request: job.folder.name for request, job in state.jobs.items()}

    axes = {key: list(old.get("axes", {}).get(key, [])) for key in keys}
    for key, values in axes.items():
        values.extend(own[key] for own in labels.values() if own[key] not in values)

    old_cells = old.get("cells", [])
    judged = [request for request in ids if not request.is_trial]
    new_cells = [{"labels": labels[request.row], "seed": request.seed, "run": ids[request]} for request in judged]
    cells = old_cells + [cell for cell in new_cells if cell not in old_cells]
    seeds = sorted({cell["seed"] for cell in cells} | set(grid.values["seed"]))
    if grid.is_auto:
        seeds = [seed for seed in seeds if seed < FIRST_FRESH_SEED]
    first_seeds = list(range(ENOUGH_SEEDS)) if grid.is_auto else old.get("first_seeds", [])
    trials = [id for request, id in ids.items() if request.is_trial]

    by_row: dict[PlannedRow, dict[Request, str]] = defaultdict(dict)
    for request, id in ids.items():
        by_row[request.row][request] = id
    rows = [_row(row, labels[row], by_row[row], state) for row in labels]
    if grid.is_adaptive:  # it always asks for all its rows: one that is missing was refused, and its verdict is void
        baseline = state.plan.compared
    else:
        rows = [row for row in old.get("rows", []) if row["labels"] not in labels.values()] + rows
        baseline = {}
    overrides = [*state.composer.flags, *_arguments(grid, {key: axes[key] for key in swept}, seeds)]
    first_name = grid.options.name or short_name(grid, fixed_values(grid, swept))
    return {
        "format": FORMAT,
        "name": name,
        "short_name": old.get("short_name", name) if old else first_name,
        "study": grid.study_name,
        "question": grid.study.question,
        "metric": state.plan.metric,
        "command": command_line(invocation("train"), overrides if grid.study_name else ["-m", *overrides]),
        "overrides": overrides,
        "fixed": fixed_values(grid, swept),
        "axes": axes,
        "seeds": seeds,
        "first_seeds": first_seeds if len(first_seeds) >= ENOUGH_SEEDS else seeds,
        "cells": cells,
        "rows": rows,
        "earlier_rows": _earlier_rows(old, rows),
        "attempts": _attempts(old, state),
        "auto": {"max_seeds": grid.options.max_seeds, "margin": grid.options.margin} if grid.is_auto else None,
        "tune": grid.options.tune,
        "match": grid.options.match,
        "ladder": asdict(ladder) if ladder else None,
        "tuning_runs": list(dict.fromkeys([*old.get("tuning_runs", []), *trials])),
        "baseline": baseline or {key: value for key, value in grid.baseline.items() if value in axes.get(key, [])},
        "published": published,
        "stale": state.distinct_jobs[0].config.stale,
        "updated": now(),
    }


def _arguments(grid: Grid, axes: dict[str, list[Any]], seeds: list[int]) -> list[str]:
    """Those of the command that repeats the whole sweep. What its study says need not be typed."""
    typed = {}
    for key, values in (grid.values | axes).items():
        if key not in (*ONCE_ONLY, "tag", "seed") and values != grid.study.axes.get(key):
            typed[key] = values
    return arguments_of(typed | grid.typed_options | {"seed": ["auto"] if grid.is_auto else seeds})


def _row(row: PlannedRow, labels: dict[str, Any], ids: dict[Request, str], state: SweepState) -> Record:
    entry: Record = {"labels": labels, "runs": [id for request, id in ids.items() if not request.is_trial]}
    if row.trials:
        trials = [
            {"value": request.tuned_value, "seed": request.seed, "run": id}
            for request, id in ids.items()
            if request.is_trial
        ]
        entry["tuning"] = {
            "ladder": row.trials.ladder,
            "start": state.needs.starts.get(row, row.trials.start),
            "trials": [trial for trial in trials if trial["seed"] == TUNING_SEED],
        }
        if row.trials.is_downward:
            entry["tuning"]["downward"] = True
        if row.trials.has_further_seeds:
            entry["tuning"]["repeats"] = [trial for trial in trials if trial["seed"] != TUNING_SEED]
    if row in state.plan.attempts:
        entry["attempt"] = asdict(state.plan.attempts[row])
    if row.match:
        entry["match"] = asdict(row.match)
    if row.rung or row.given:
        entry |= {"rung": row.rung, "given": row.given}
    return entry


def _earlier_rows(old: Record, rows: list[Record]) -> list[list[Record]]:
    """The rows of each earlier attempt, as they were last asked for. A version that comes back is no longer earlier."""

    def attempts(own: list[Record]) -> set[Attempt]:
        return {parse_attempt(row["attempt"]) for row in own if row.get("attempt")}

    return [own for own in [*old.get("earlier_rows", []), old.get("rows", [])] if attempts(own) - attempts(rows)]


def _attempts(old: Record, state: SweepState) -> list[Record]:
    """A copy of the list's lines, so that the record gives its table anywhere, and can restore a lost list."""
    known = [*map(parse_attempt, old.get("attempts", [])), *state.plan.every_attempt]
    return [asdict(attempt) for attempt in {attempt.key: attempt for attempt in known}.values()]
