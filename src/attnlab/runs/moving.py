"""Renaming, removing and restoring runs and sweeps. Nothing here deletes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from attnlab.errors import UserError, counted
from attnlab.files import replace_file, write_atomically, write_json
from attnlab.runs.folder import REPLACED, lock_for, move_aside, new_stamp, split_stamp, sweeps_lock
from attnlab.runs.inventory import Inventory, RunEntry, SweepEntry, read_sweep, replaced_folders
from attnlab.runs.names import NAME, check_name, name_of_run, with_name
from attnlab.runs.records import SWEEP

log = logging.getLogger("attnlab")


def rename(inventory: Inventory, entry: RunEntry | SweepEntry, name: str) -> None:
    """A run keeps its id, because that is how a command finds it again. It gets a name beside the id."""
    check_name(name)
    taken = [sweep.name for sweep in inventory.sweeps.values() if sweep is not entry]
    taken += [run.name for run in inventory.runs.values() if run.name and run is not entry]
    if name.lower() in map(str.lower, [*taken, *inventory.runs]):  # some file systems ignore case
        raise UserError(f"Another run or sweep is called {name}. Choose another name, or rename that one first.")
    if isinstance(entry, RunEntry):
        write_atomically(entry.folder / NAME, f"{name}\n".encode())
        return
    if entry.stored is None:
        raise UserError(f"{entry.folder / SWEEP} cannot be read, so the sweep cannot be renamed. Repeat its command.")
    _refuse_training(entry.runs)
    with sweeps_lock(inventory.outputs):
        folder = entry.folder.with_name(name)
        replace_file(entry.folder, folder)
        write_json(folder / SWEEP, with_name(entry.stored.record, name))


def remove(inventory: Inventory, entries: list[RunEntry | SweepEntry]) -> list[Path]:
    """A sweep takes with it the runs that nothing else uses. Returns the new folders."""
    sweeps = [entry for entry in dict.fromkeys(entries) if isinstance(entry, SweepEntry)]
    runs = [entry for entry in dict.fromkeys(entries) if isinstance(entry, RunEntry)]
    _refuse_training([*runs, *(run for sweep in sweeps for run in sweep.runs)])
    unreadable = [sweep.name for sweep in inventory.sweeps.values() if sweep.stored is None and sweep not in sweeps]
    if unreadable and (runs or any(sweep.runs for sweep in sweeps)):
        log.warning(f"The record of {', '.join(unreadable)} cannot be read, so it may use runs that are removed now.")
    for run in runs:
        _warn_of_uses(run, [sweep for sweep in run.sweeps if sweep not in sweeps])

    moved = []
    for sweep in sweeps:
        stamp = new_stamp()  # shared, so that `restore` finds the sweep's runs
        own = [run for run in sweep.runs if set(run.sweeps) <= set(sweeps) and not run.name and not run.children]
        with sweeps_lock(inventory.outputs):
            moved.append(move_aside(sweep.folder, stamp))
        moved += [_remove_run(run, stamp) for run in own if run.folder.exists()]
        kept = len(sweep.runs) - len(own)
        if kept:
            reason = "A run stays if another sweep or run uses it, or if you have renamed it."
            log.info(f"Kept {counted(kept, 'run')} of {sweep.name}. {reason}")
    return moved + [_remove_run(run, new_stamp()) for run in runs if run.folder.exists()]


def restore(outputs: Path, text: str) -> list[Path]:
    """A sweep comes back with the runs that went with it. Returns the new folders."""
    every = replaced_folders(outputs)
    folder = _find_replaced(outputs, every, text)
    target = _home(folder)
    if not (folder / SWEEP).exists():
        if not _restore_run(folder):
            raise UserError(f"{target} exists already. To use the older copy, first remove {target.name}.")
        return [target]

    # A run that two sweeps share went with the one that was removed last.
    stamps = {split_stamp(sweep)[1] for sweep in every if (sweep / SWEEP).exists()}
    with sweeps_lock(outputs):
        if target.exists():
            raise UserError(f"A sweep called {target.name} exists already. First remove it or rename it.")
        target.parent.mkdir(exist_ok=True)
        replace_file(folder, target)
    ids = read_sweep(target).ids
    restored = [target]
    own_stamp = split_stamp(folder)[1]
    newest_first = sorted(every, key=lambda run: split_stamp(run)[1], reverse=True)
    for run in sorted(newest_first, key=lambda run: split_stamp(run)[1] != own_stamp):  # its own copies come first
        id, stamp = split_stamp(run)
        if id in ids and stamp in stamps and _restore_run(run):
            restored.append(_home(run))
    return restored


def _warn_of_uses(run: RunEntry, sweeps: list[SweepEntry]) -> None:
    if sweeps:
        log.warning(
            f"{run.id} is used by these sweeps: {', '.join(sweep.name for sweep in sweeps)}. Their tables will lack "
            "it until you restore it, or repeat a sweep to train it again."
        )
    if run.children:
        log.warning(
            f"These runs learnt from the weights of {run.id}: {', '.join(child.id for child in run.children)}. "
            "To repeat their commands, you will have to restore it."
        )


def _remove_run(run: RunEntry, stamp: str) -> Path:
    with _not_training(run.folder):
        return move_aside(run.folder, stamp)


def _restore_run(folder: Path) -> bool:
    """False if the run has been trained again since."""
    target = _home(folder)
    if target.exists():
        return False
    with _not_training(target):
        target.parent.mkdir(exist_ok=True)
        replace_file(folder, target)
    return True


def _home(folder: Path) -> Path:
    """Where a folder of replaced/ came from."""
    kind = "sweeps" if (folder / SWEEP).exists() else "runs"
    return folder.parent.parent / kind / split_stamp(folder)[0]


def _find_replaced(outputs: Path, every: list[Path], text: str) -> Path:
    matches = [folder for folder in every if text in (folder.name, split_stamp(folder)[0], name_of_run(folder))]
    matches = matches or [folder for folder in every if text and folder.name.startswith(text)]
    matches = matches or [folder for folder in every if folder.resolve() == Path(text).resolve()]
    if not matches:
        raise UserError(f"{outputs / REPLACED} has nothing called {text!r}. The action `list` shows what it has.")
    if len(matches) > 1:
        some = ", ".join(folder.name for folder in matches[:3])
        raise UserError(f"{text} fits {len(matches):,} folders, such as {some}. Type the whole name of one of them.")
    return matches[0]


def _refuse_training(runs: list[RunEntry]) -> None:
    """All are checked before any is moved."""
    for run in runs:
        with _not_training(run.folder):
            pass


@contextmanager
def _not_training(folder: Path) -> Iterator[None]:
    try:
        with lock_for(folder).acquire(timeout=0):
            yield
    except Timeout as error:
        raise UserError(f"{folder.name} is training. Stop its command or wait for it, and then try again.") from error
