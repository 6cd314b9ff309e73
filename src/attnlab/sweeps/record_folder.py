"""Where in sweeps/ a command is recorded: with an earlier command of the same sweep, or under a new name."""

import logging
from itertools import count
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import digest, read_json, replace_file
from attnlab.job.plan import ONCE_ONLY
from attnlab.messages import invocation, shown
from attnlab.runs.folder import move_aside
from attnlab.runs.inventory import read_sweep
from attnlab.runs.names import is_named, with_name
from attnlab.runs.records import FORMAT, SWEEP, Record
from attnlab.runs.stored_sweep import StoredSweep
from attnlab.sweeps.grid import Grid
from attnlab.sweeps.name import readable_name, short_name

log = logging.getLogger("attnlab")

# These say how to run a sweep, not which sweep it is.
OPERATIONAL = (
    *ONCE_ONLY,
    *("device", "threads", "output_dir", "tag", "stale", "data.root", "train.log_every", "train.checkpoint_every"),
    "plugins",
)


def record_folder(sweeps: Path, grid: Grid) -> tuple[Path, Record]:
    """The folder, and the record that it has so far. The caller holds the lock."""
    same = _same_sweeps(sweeps, grid)
    name = grid.options.name
    if name is None:
        if not same:
            return _new_folder(sweeps, grid), {}
        folder = min(same, key=lambda folder: (len(same[folder].axes), not _has_the_rows(same[folder], grid)))
        return folder, same[folder].record

    named = sweeps / name
    if named in same:
        return named, same[named].record
    refuse_taken_name(sweeps, grid)
    _move_aside_if_damaged(named)
    for folder, sweep in same.items():
        # A name of the user's tells two sweeps apart. A generated one gives way.
        if sweep.short_name == name or (_has_the_rows(sweep, grid) and not is_named(sweep.record)):
            log.info(f"The sweep {folder.name} is now called {name}.")
            replace_file(folder, named)
            return named, with_name(sweep.record, name)
    return named, {}


def refuse_taken_name(sweeps: Path, grid: Grid) -> None:
    name = grid.options.name
    if name is None or sweeps / name in _same_sweeps(sweeps, grid):
        return
    for folder in _folders(sweeps):
        if folder.name.lower() == name.lower() and not _is_damaged(folder):  # some file systems ignore case
            raise UserError(
                f"sweep.name={name} is taken by a sweep with other settings. Choose another name, or rename that "
                f"sweep: {invocation('runs')} rename {folder.name} NEW"
            )


def fixed_values(grid: Grid, axes: list[str]) -> dict[str, Any]:
    """An adaptive sweep's rows decide its baseline and its levels, so other rows make another sweep."""
    fixed = {key: values[0] for key, values in grid.values.items() if key not in (*axes, *OPERATIONAL, "seed", "study")}
    if grid.is_adaptive:
        rows = [[key, grid.values[key]] for key in grid.swept]
        method = [rows, grid.is_auto, grid.options.tune, grid.options.match]
        fixed["sweep"] = digest([*method, grid.options.ladder] if grid.options.ladder else method, 8)
    return fixed


def _same_sweeps(sweeps: Path, grid: Grid) -> dict[Path, StoredSweep]:
    """A key typed with one value can still extend an axis: `-m model.pe=rope` after `-m model.pe=sin,rel`."""
    found = {}
    for folder in _folders(sweeps):
        sweep = read_sweep(folder).stored
        if sweep is None:
            continue
        axes = list(sweep.swept)
        is_same = sweep.record.get("study") == grid.study_name and sweep.record.get("fixed") == fixed_values(grid, axes)
        if is_same and set(grid.swept) <= set(axes) <= set(grid.values):
            found[folder] = sweep
    return found


def _has_the_rows(sweep: StoredSweep, grid: Grid) -> bool:
    return all(sweep.record["axes"][key] == grid.values[key] for key in sweep.swept)


def _new_folder(sweeps: Path, grid: Grid) -> Path:
    """A damaged record under one of this sweep's names is moved aside. Any other record stays where it is."""
    fixed = fixed_values(grid, list(grid.swept))
    name = readable_name(grid, fixed)
    _move_aside_if_damaged(sweeps / short_name(grid, fixed))  # its name in early records of format 1
    for number in count(1):
        folder = sweeps / (name if number == 1 else f"{name}-{number}")
        _move_aside_if_damaged(folder)
        if not (folder / SWEEP).exists():
            break
    return folder


def _folders(sweeps: Path) -> list[Path]:
    return [path.parent for path in sorted(sweeps.glob(f"*/{SWEEP}"))]


def _move_aside_if_damaged(folder: Path) -> None:
    if _is_damaged(folder):
        moved = shown(move_aside(folder))
        log.info(f"{shown(folder / SWEEP)} was damaged, and is written again. The old one is in {moved}")


def _is_damaged(folder: Path) -> bool:
    return (folder / SWEEP).exists() and read_sweep(folder).stored is None and not _is_newer(folder / SWEEP)


def _is_newer(path: Path) -> bool:
    """Whether a later version of attnlab wrote it."""
    try:
        return bool(read_json(path)["format"] > FORMAT)
    except (UserError, KeyError, TypeError):
        return False
