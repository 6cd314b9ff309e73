"""Freeing disk space. This is the only code that deletes what a user has stored, and no table needs any of it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from attnlab.errors import counted
from attnlab.runs.folder import amend_record, last_asked_for, lock_for, split_stamp
from attnlab.runs.inventory import Inventory, replaced_folders, size_of
from attnlab.runs.records import RUN, SWEEP, WEIGHTS, read_record

KINDS = ("cache", "replaced", "tuning")


@dataclass(frozen=True)
class Waste:
    kind: str
    paths: list[Path]
    bytes: int
    explanation: str  # what it is, and what deleting it costs


def find_waste(inventory: Inventory, kind: str) -> Waste:
    paths, explanation = {"cache": _cache, "replaced": _replaced, "tuning": _tuning_weights}[kind](inventory)
    inside = inventory.outputs.resolve()
    own = [path for path in paths if path.parent.resolve().is_relative_to(inside)]  # a link may lead to another's files
    if len(own) < len(paths):
        explanation += f" What a link puts outside {inventory.outputs} is kept."
    return Waste(kind, own, sum(map(size_of, own)), explanation)


def delete(waste: Waste) -> None:
    for path in waste.paths:
        if waste.kind == "tuning":
            _delete_weights(path.parent)
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _cache(inventory: Inventory) -> tuple[list[Path], str]:
    if any(run.state == "running" for run in inventory.runs.values()):
        return [], "It is kept, because a run is training."
    cache = inventory.outputs / "cache"
    has_runs = any(run.state != "unreadable" for run in inventory.runs.values())
    if not has_runs and not any(cache.glob("corpus-*")):  # the folder may be another program's
        return [], "attnlab has prepared no data here."
    paths = [path for path in sorted(cache.glob("*")) if path.name != "downloads"]
    return paths, "Prepared data. The next command prepares it again. Downloaded corpora are kept."


def _replaced(inventory: Inventory) -> tuple[list[Path], str]:
    folders = replaced_folders(inventory.outputs)
    explanation = "Runs and sweeps that were removed, replaced or damaged. You can no longer restore them afterwards."
    lost = {split_stamp(folder)[0] for folder in folders if not (folder / SWEEP).exists()} - inventory.runs.keys()
    for sweep in inventory.sweeps.values():
        if sweep.ids & lost:
            count = counted(len(sweep.ids & lost), "run")
            explanation += f"\nIf you repeat the sweep {sweep.name}, it must then train {count} again."
    return folders, explanation


def _tuning_weights(inventory: Inventory) -> tuple[list[Path], str]:
    latest = last_asked_for(inventory.outputs)
    paths = []
    for run in inventory.runs.values():
        is_wanted = run.name or run.children or run.folder == latest
        if run.state == "finished" and run.is_only_for_tuning and not is_wanted and (run.folder / WEIGHTS).exists():
            paths.append(run.folder / WEIGHTS)
    return paths, "The weights of tuning runs. Their scores and curves stay, so no sweep trains them again."


def _delete_weights(folder: Path) -> None:
    """The record changes first, so that the run never looks damaged."""
    with lock_for(folder):
        files = read_record(folder / RUN)["files"]
        amend_record(folder, files={name: files[name] for name in files if name != WEIGHTS}, cleaned=True)
        (folder / WEIGHTS).unlink(missing_ok=True)
