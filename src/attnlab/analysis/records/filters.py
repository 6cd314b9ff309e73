"""`--where KEY=VALUE`: keeping only some runs."""

from dataclasses import replace
from typing import Any

from attnlab.analysis.records.collect import Collection
from attnlab.config.build import show
from attnlab.errors import UserError, suggest
from attnlab.runs.stored_run import StoredRun

GROUPS = {"model": "model.architecture", "data": "data.name", "optimizer": "optimizer.name"}


def matches(value: Any, typed: str) -> bool:
    """Whether `typed` spells `value`, as `1e-3` spells 0.001."""
    try:
        return show(value) == typed or (type(value) in (int, float) and float(typed) == value)
    except ValueError:
        return False


def select(found: Collection, condition: str) -> Collection:
    """The runs whose config or sweep label meets `KEY=VALUE[,VALUE...]`, and the sweeps' cells that are left."""
    key, equals, typed = condition.partition("=")
    if not equals:
        raise UserError(f"--where {condition} needs a key and a value, such as --where model.pe=sin,rope.")

    def wanted(value: Any) -> bool:
        return any(matches(value, spelling) for spelling in (typed, *typed.split(",")))

    values: dict[str, list[Any]] = {id: _values(run, key) for id, run in found.runs.items()}
    for sweep in found.sweeps:
        for cell in sweep.cells:
            labels = {"study": sweep.record.get("study")} | cell.labels
            if key in labels and cell.run in values:
                values[cell.run].append(labels[key])
    runs = {id: run for id, run in found.runs.items() if any(map(wanted, values[id]))}
    if not runs:
        seen = sorted({show(value) for own in values.values() for value in own})
        if seen:
            raise UserError(f"No run has {condition}. {suggest(typed, seen)}")
        keys = {"code", "study", *GROUPS}.union(*(run.config for run in found.runs.values()))
        if key in keys:
            raise UserError(f"{key} does not apply to any of these runs. Use another key with --where.")
        raise UserError(
            f"No run has the key {key}. {suggest(key, sorted(keys.union(*(s.axes for s in found.sweeps))))}"
        )

    sweeps = []
    for sweep in found.sweeps:
        if key in sweep.axes or key == "seed":
            cells = [cell for cell in sweep.cells if wanted(cell.labels.get(key, cell.seed))]
        else:
            cells = [cell for cell in sweep.cells if cell.run in runs or cell.run not in found.runs]
        if key in sweep.axes:
            rows = [row for row in sweep.rows if wanted(row.labels[key])]
        else:
            rows = [row for row in sweep.rows if not row.runs or any(cell.run in row.runs for cell in cells)]
        hides_seeds = sweep.hides_seeds or (key == "seed" and cells != sweep.cells)
        sweeps.append(replace(sweep, cells=cells, rows=rows, hides_seeds=hides_seeds))
    return replace(found, runs=runs, sweeps=sweeps)


def _values(run: StoredRun, key: str) -> list[Any]:
    if key == "code":
        return [run.version, run.revision, *run.fingerprints]
    key = GROUPS.get(key, key)
    if key in run.switches_off:
        return [False]
    return [run.config[key], run.value(key)] if key in run.config and run.uses(key) else []
