"""What an output folder holds: its runs, its sweeps, and what was moved to replaced/.

No weights and no checksums are read, so that thousands of runs take a moment.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from attnlab.errors import UserError
from attnlab.runs.folder import DONE, REPLACED, STAMPED, is_training
from attnlab.runs.names import is_start_of_hash, name_of_run
from attnlab.runs.origin import find_run
from attnlab.runs.records import DAMAGED, RUN, SWEEP, WEIGHTS, Record, read_record
from attnlab.runs.stored_run import STATUSES, Labels, number
from attnlab.runs.stored_sweep import StoredSweep, parse_sweep


@dataclass(eq=False)
class RunEntry:
    folder: Path
    state: str = "unreadable"
    name: str | None = None
    started: str = ""
    tag: str | None = None
    metric: str | None = None
    score: float | None = None  # on the test split
    sees_future: bool = False
    weights: str | None = None  # their checksum
    parents: list[str] = field(default_factory=list)  # the checksums of the weights that it learnt from
    sweeps: list["SweepEntry"] = field(default_factory=list)  # those that use it
    children: list["RunEntry"] = field(default_factory=list)  # the runs that learnt from its weights

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def is_only_for_tuning(self) -> bool:
        return bool(self.sweeps) and not any(self.id in sweep.judged for sweep in self.sweeps)


@dataclass(eq=False)
class SweepEntry:
    folder: Path
    stored: StoredSweep | None
    runs: list[RunEntry] = field(default_factory=list)  # of every version, as far as they exist

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def judged(self) -> set[str]:
        """The ids of the runs that give its scores."""
        return {cell.run for cell in self.stored.cells} if self.stored else set()

    @cached_property
    def ids(self) -> set[str]:
        return self.judged.union(self.stored.tuning_runs if self.stored else [])

    @cached_property
    def labels(self) -> dict[str, Labels]:
        """Those of each run's row, by id. A tuning run also has the value that it tried."""
        if self.stored is None:
            return {}
        labels = {}
        for rows in (*self.stored.earlier_rows, self.stored.rows):
            for row in rows:
                if row.trials:
                    repeats = [(value, id) for (value, _), id in row.trials.repeats.items()]
                    for value, id in (*row.trials.runs.items(), *repeats):
                        labels[id] = row.labels | {str(self.stored.tune): value}
        return labels | {cell.run: cell.labels for cell in self.stored.cells}

    @cached_property
    def current(self) -> set[str]:
        """The ids that its latest command asked for. A format 1 record may lack `rows`."""
        rows = self.stored.rows if self.stored else []
        tuned = [row.trials for row in rows if row.trials]
        trials = {id for found in tuned for id in (*found.runs.values(), *found.repeats.values())}
        return trials.union(*(row.runs for row in rows)) or self.ids

    @property
    def state(self) -> str:
        if self.stored is None:
            return "unreadable"
        if any(run.state == "running" for run in self.runs):
            return "running"
        ended = {run.id for run in self.runs if run.state in DONE}
        return "finished" if self.current <= ended else "unfinished"


@dataclass(frozen=True)
class Inventory:
    outputs: Path
    runs: dict[str, RunEntry]  # by id, the oldest first
    sweeps: dict[str, SweepEntry]  # by name

    def find(self, text: str) -> RunEntry | SweepEntry:
        """Only what the output folder holds can be found, whatever path `text` is."""
        if text == "latest":
            text = find_run(text, str(self.outputs)).name
        every = self.runs | self.sweeps
        names = [name for name in every if name == text]
        names = names or [run.id for run in self.runs.values() if run.name == text]
        names = names or [name for name in every if text and name.startswith(text)]
        names = names or [id for id in self.runs if is_start_of_hash(text, id)]
        if len(names) > 1:
            raise UserError(
                f"{text} fits {len(names):,} runs or sweeps, such as {', '.join(names[:3])}. Type the whole id or name."
            )
        if names:
            return every[names[0]]
        for entry in (self.runs.get(Path(text).name), self.sweeps.get(Path(text).name)):
            if entry and entry.folder.resolve() == Path(text).resolve():
                return entry
        raise UserError(f"{self.outputs} has no run or sweep called {text!r}. The action `list` shows what it has.")


def take_inventory(outputs: Path) -> Inventory:
    entries = sorted(map(_run_entry, folders_in(outputs / "runs")), key=lambda run: run.started)
    runs = {run.id: run for run in entries}
    sweeps = {folder.name: read_sweep(folder) for folder in folders_in(outputs / "sweeps")}
    for sweep in sweeps.values():
        sweep.runs = [runs[id] for id in sorted(sweep.ids) if id in runs]
        for run in sweep.runs:
            run.sweeps.append(sweep)
    children: dict[str | None, list[RunEntry]] = {}
    for run in entries:
        for weights in run.parents:
            children.setdefault(weights, []).append(run)
    for run in entries:
        run.children = children.get(run.weights, [])
    return Inventory(outputs, runs, sweeps)


def replaced_folders(outputs: Path) -> list[Path]:
    """Those that attnlab moved there."""
    return [folder for folder in folders_in(outputs / REPLACED) if STAMPED.fullmatch(folder.name)]


def folders_in(parent: Path) -> list[Path]:
    if not parent.is_dir():
        return []
    with os.scandir(parent) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
    return [parent / name for name in sorted(names)]


def size_of(path: str | Path) -> int:
    """In bytes. A link counts as itself, and a file that a running job has just replaced counts as nothing."""
    with suppress(OSError):
        if os.path.islink(path) or not os.path.isdir(path):
            return os.lstat(path).st_size
        with os.scandir(path) as entries:
            return sum(map(_size_of_entry, entries))
    return 0


def _size_of_entry(entry: os.DirEntry[str]) -> int:
    with suppress(OSError):
        return size_of(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat(follow_symlinks=False).st_size
    return 0


def _run_entry(folder: Path) -> RunEntry:
    run = RunEntry(folder)
    with suppress(*DAMAGED):
        run = _parsed(folder, read_record(folder / RUN))
    run.name = name_of_run(folder)
    if run.state not in DONE and is_training(folder):
        run.state = "running"
    elif run.state == "running":  # it was killed before it could say so
        run.state = "interrupted"
    return run


def _parsed(folder: Path, record: Record) -> RunEntry:
    if record["status"] not in STATUSES:
        raise ValueError("unknown status")
    metric = str(record["objective"]["metric"])
    sees_future = bool((record.get("check") or {}).get("future"))
    has_score = record["status"] == "finished" and not sees_future
    return RunEntry(
        folder,
        record["status"],
        started=str(record["started"]),
        tag=record["config"].get("tag"),
        metric=metric,
        score=number(record["metrics"]["test"][metric]) if has_score else None,
        sees_future=sees_future,
        weights=record.get("files", {}).get(WEIGHTS),
        parents=[str(record["settings"][key]) for key in ("init_from", "distill.teacher") if key in record["settings"]],
    )


def read_sweep(folder: Path) -> SweepEntry:
    with suppress(*DAMAGED):
        return SweepEntry(folder, parse_sweep(read_record(folder / SWEEP)))
    return SweepEntry(folder, None)
