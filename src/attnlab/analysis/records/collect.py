"""Finding the runs and sweep records under some folders. What is damaged gives a warning and stops nothing."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from attnlab.config.compose import conf_stamp
from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.runs.attempts import Attempt, attempts_beside
from attnlab.runs.records import DAMAGED, RUN, SWEEP, WEIGHTS, read_record
from attnlab.runs.stored_run import PARENT_KEYS, StoredRun, mark_switches_off, parse_run
from attnlab.runs.stored_sweep import StoredSweep, parse_sweep
from attnlab.runs.versions import name_versions

log = logging.getLogger(__name__)

SKIPPED = ("replaced", "cache", "locks", "slurm", "published")  # the last has our runs, not the user's


@dataclass
class Collection:
    runs: dict[str, StoredRun] = field(default_factory=dict)  # by id, the oldest first
    sweeps: list[StoredSweep] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)  # folders that could not be read
    tuning: dict[str, StoredRun] = field(default_factory=dict)  # the runs that chose a value, whatever --where keeps
    attempts: list[Attempt] = field(default_factory=list)  # from the folders' lists and the sweeps' records


def collect(folders: Iterable[str | PathLike[str]] = ("outputs",)) -> Collection:
    """Each run once, however many copies there are, and each sweep with the cells of all its copies."""
    conf_stamp.cache_clear()  # in a notebook, a config file can be edited between two calls
    found = Collection()
    sweeps: dict[str, StoredSweep] = {}
    for path in _record_paths([Path(folder).expanduser() for folder in folders]):
        try:
            if path.name == RUN:
                run = parse_run(read_record(path), path.parent)
                found.runs[run.id] = max(found.runs.get(run.id, run), run, key=lambda copy: copy.precedence)
            else:
                sweep = parse_sweep(read_record(path))
                key = digest([sweep.short_name, *map(sweep.record.get, ("study", "fixed")), sorted(sweep.axes)])
                sweeps[key] = _merge(sweeps[key], sweep) if key in sweeps else sweep
        except DAMAGED as error:
            cause = error if isinstance(error, UserError) else f"{path.name} has a missing or wrong field: {error}."
            log.warning("Skipped %s. %s", path.parent, cause)
            found.damaged.append(path.parent)
    found.runs = {run.id: run for run in sorted(found.runs.values(), key=lambda run: (run.started, run.id))}
    found.sweeps = sorted(sweeps.values(), key=lambda sweep: sweep.name)
    found.tuning = {id: found.runs[id] for sweep in found.sweeps for id in sweep.tuning_runs if id in found.runs}
    attempts = [
        *attempts_beside(run.folder for run in found.runs.values()),
        *(own for sweep in found.sweeps for own in sweep.attempts),
    ]
    found.attempts = sorted(dict.fromkeys(attempts), key=lambda attempt: attempt.time)
    mark_switches_off(list(found.runs.values()))
    name_versions(found.runs.values(), found.attempts)
    _note_reuse(found)
    _link_parents(found.runs.values())
    return found


def collect_sweep(folder: Path) -> Collection:
    """One sweep of an outputs folder, with its own runs alone."""
    sweep = parse_sweep(read_record(folder / SWEEP))
    runs = (folder.parent.parent / "runs" / id for id in (*(cell.run for cell in sweep.cells), *sweep.tuning_runs))
    return collect([folder, *(run for run in runs if (run / RUN).exists())])


def _record_paths(folders: list[Path]) -> Iterator[Path]:
    seen: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Name an outputs folder, its runs folder or a run's folder.")
        yield from _walk(folder, seen)
        sweeps = folder.resolve().parent / "sweeps"
        if folder.resolve().name == "runs" and sweeps.is_dir():
            yield from _walk(sweeps, seen)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in seen:
        return
    seen.add(real)
    try:
        records = [folder / name for name in (RUN, SWEEP) if (folder / name).exists()]
        inside = [] if records else sorted(path for path in folder.iterdir() if path.is_dir())
    except OSError as error:
        log.warning("Skipped %s: %s.", folder, error.strerror)
        return
    for child in inside:
        is_skipped = child.name in SKIPPED and real.name != "sweeps"  # a sweep may be called `cache`
        if not is_skipped and not child.name.startswith((".", "__")):
            records += _walk(child, seen)
    # A run folder without its record is reported as damaged, not passed over.
    yield from records or ([folder / RUN] if real.parent.name == "runs" else [])


def _link_parents(oldest_first: Iterable[StoredRun]) -> None:
    """A run's settings have the checksum of the weights that it starts from, or learns from."""
    by_weights: dict[str, StoredRun] = {}
    for run in oldest_first:
        run.parents = {key: by_weights[run.settings[key]] for key in PARENT_KEYS if run.settings.get(key) in by_weights}
        files = run.record.get("files")
        if isinstance(files, dict) and WEIGHTS in files:
            by_weights.setdefault(str(files[WEIGHTS]), run)


def _merge(one: StoredSweep, other: StoredSweep) -> StoredSweep:
    """Two records of one sweep: an old copy and a new one, or the shares of two machines."""
    old, new = sorted((one, other), key=lambda sweep: str(sweep.record.get("updated")))
    cells = {(frozenset(cell.labels.items()), cell.run): cell for cell in old.cells + new.cells}
    return replace(
        new,
        axes={key: list(dict.fromkeys(values + new.axes[key])) for key, values in old.axes.items()},
        cells=list(cells.values()),
        seeds=list(dict.fromkeys(old.seeds + new.seeds)),
        rows=list({frozenset(row.labels.items()): row for row in old.rows + new.rows}.values()),
        tuning_runs=list(dict.fromkeys(old.tuning_runs + new.tuning_runs)),
    )


def _note_reuse(found: Collection) -> None:
    """An edit can be undone, so the version that was trained last need not be the current one."""
    for sweep in found.sweeps:
        for run in filter(None, (found.runs.get(id) for row in sweep.rows for id in row.runs)):
            run.asked = max(run.asked, str(sweep.record.get("updated") or ""))
