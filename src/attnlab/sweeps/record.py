"""Writing sweep.json. Repeating a sweep with more seeds or values extends the record that it has."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from attnlab.config.overrides import command_line
from attnlab.errors import UserError
from attnlab.files import digest, write_json
from attnlab.job.job import Job
from attnlab.job.plan import ONCE_ONLY
from attnlab.messages import invocation
from attnlab.runs.records import ENOUGH_SEEDS, FORMAT, SWEEP, Record, read_record
from attnlab.runs.stored_sweep import Match, Trials
from attnlab.sweeps.grid import Grid, arguments_of
from attnlab.sweeps.name import readable_name, short_name

# These say how to run a sweep, not which sweep it is.
OPERATIONAL = (
    *ONCE_ONLY,
    *("device", "threads", "output_dir", "tag", "stale", "data.root", "train.log_every", "train.checkpoint_every"),
    "plugins",
)


@dataclass(eq=False)
class PlannedRow:
    """One value of each swept key, with the jobs that this command has asked for."""

    labels: dict[str, Any]
    jobs: dict[int, Job] = field(default_factory=dict)  # by seed
    trials: Trials | None = None
    trial_jobs: dict[float, Job] = field(default_factory=dict)  # by the value tried
    match: Match | None = None


def record_sweep(outputs: Path, grid: Grid, rows: list[PlannedRow], flags: list[str], published: Any) -> Path:
    """Returns the record's folder."""
    (outputs / "locks").mkdir(parents=True, exist_ok=True)
    with FileLock(outputs / "locks" / "sweeps.lock"):
        path, old = _find(outputs / "sweeps", grid)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, sweep_record(old, path.parent.name, grid, rows, flags, published))
    return path.parent


def sweep_record(
    old: Record, name: str, grid: Grid, rows: list[PlannedRow], flags: list[str], published: Any
) -> Record:
    keys = list(old.get("axes", grid.swept))
    labelled = [({key: row.labels.get(key, grid.values[key][0]) for key in keys}, row) for row in rows]
    cells = list(old.get("cells", []))
    for seed in dict.fromkeys(seed for row in rows for seed in row.jobs):
        new = (
            {"labels": labels, "seed": seed, "run": row.jobs[seed].folder.name}
            for labels, row in labelled
            if seed in row.jobs
        )
        cells += [cell for cell in new if cell not in cells]
    axes: dict[str, list[Any]] = {key: list(old.get("axes", {}).get(key, [])) for key in keys}
    for key, values in axes.items():
        values.extend(labels[key] for labels, _ in labelled if labels[key] not in values)
    seeds = sorted({cell["seed"] for cell in cells} | set(grid.values["seed"]))
    first_seeds = list(range(ENOUGH_SEEDS)) if grid.is_auto else old.get("first_seeds", [])
    asked = [labels for labels, _ in labelled]
    # An adaptive sweep always asks for all its rows. One that is missing was refused, and its old verdict is void.
    earlier = [row for row in old.get("rows", []) if row["labels"] not in asked and not grid.is_adaptive]
    trials = [job for row in rows for job in row.trial_jobs.values()]
    jobs = [*trials, *(job for row in rows for job in row.jobs.values())]

    shown = {
        key: axes.get(key, values) for key, values in grid.values.items() if key not in (*ONCE_ONLY, "tag", "seed")
    }
    own = {key: list(values) for key, values in grid.study.grid.items()} | {"variant": list(grid.study.variants)}
    shown = {key: values for key, values in shown.items() if values != own.get(key)} | grid.typed_options
    overrides = [*flags, *arguments_of(shown | {"seed": ["auto"] if grid.is_auto else seeds})]
    return {
        "format": FORMAT,
        "name": name,
        "short_name": old.get("short_name", name) if old else short_name(grid, _fixed(grid, keys)),
        "study": grid.study_name,
        "question": grid.study.question,
        "metric": grid.study.metric,
        "command": command_line(invocation("train"), overrides if grid.study_name else ["-m", *overrides]),
        "overrides": overrides,
        "fixed": _fixed(grid, keys),
        "axes": axes,
        "seeds": seeds,
        "first_seeds": first_seeds if len(first_seeds) >= ENOUGH_SEEDS else seeds,
        "cells": cells,
        "rows": earlier + [_row(*each) for each in labelled],
        "auto": {"max_seeds": grid.options.max_seeds, "margin": grid.options.margin} if grid.is_auto else None,
        "tune": grid.options.tune,
        "match": grid.options.match,
        "tuning_runs": list(dict.fromkeys([*old.get("tuning_runs", []), *(job.folder.name for job in trials)])),
        "baseline": grid.compared or {key: value for key, value in grid.baseline.items() if value in axes.get(key, [])},
        "published": published,
        "stale": jobs[0].config.stale if jobs else "new",
        "updated": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _row(labels: dict[str, Any], row: PlannedRow) -> Record:
    entry: Record = {"labels": labels, "runs": [job.folder.name for job in row.jobs.values()]}
    if row.trials:
        trials = [{"value": value, "run": job.folder.name} for value, job in row.trial_jobs.items()]
        entry["tuning"] = {"ladder": row.trials.ladder, "start": row.trials.start, "trials": trials}
    return entry | ({"match": asdict(row.match)} if row.match else {})


def _fixed(grid: Grid, axes: list[str]) -> dict[str, Any]:
    """An adaptive sweep's rows decide its baseline and its levels, so other rows make another sweep."""
    fixed = {key: values[0] for key, values in grid.values.items() if key not in (*axes, *OPERATIONAL, "seed", "study")}
    if grid.is_adaptive:
        rows = [[key, grid.values[key]] for key in grid.swept]
        fixed["sweep"] = digest([rows, grid.is_auto, grid.options.tune, grid.options.match], 8)
    return fixed


def _find(sweeps: Path, grid: Grid) -> tuple[Path, Record]:
    """A key typed with one value can still extend an axis: `-m model.pe=rope` after `-m model.pe=sin,rel`."""
    found = []
    for path in sorted(sweeps.glob(f"*/{SWEEP}")):
        with suppress(UserError, KeyError):
            record = read_record(path)
            axes = list(record["axes"])
            same = record["study"] == grid.study_name and record["fixed"] == _fixed(grid, axes)
            if same and set(grid.swept) <= set(axes) <= set(grid.values):
                found.append((path, record))
    if found:
        return min(found, key=lambda each: len(each[1]["axes"]))
    first = readable_name(grid, _fixed(grid, list(grid.swept)))
    names = (f"{first}-{number}" if number > 1 else first for number in count(1))
    # A record that is there is another sweep's, or damaged: it is never overwritten.
    return next(path for name in names if not (path := sweeps / name / SWEEP).exists()), {}
