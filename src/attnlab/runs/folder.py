"""The state of a run's folder, its lock, and moving it aside."""

import os
import re
import time
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from attnlab.errors import UserError
from attnlab.files import checksum, read_json, replace_file, write_json
from attnlab.runs.records import RUN, Record, read_record

DONE = ("finished", "diverged")  # a diverged run is a result, and is not tried again
LATEST = "latest.txt"  # in the output folder: the id of the run that was last asked for
REPLACED = "replaced"
STAMPED = re.compile(r"(.+)-(\d{8}-\d{6}-[0-9a-f]{4})")  # a folder in there: its former name, and when it was moved


def inspect_run(folder: Path) -> tuple[str, Record | None]:
    """`new`, `finished`, `diverged`, `unfinished` or `damaged`, and the record if it can be read."""
    if not (folder / RUN).exists():
        return "new", None
    try:
        read_json(folder / RUN)
    except UserError:
        return "damaged", None
    record = read_record(folder / RUN)  # a newer format is refused, never replaced
    if record.get("status") not in DONE:
        return "unfinished", record
    files = record.get("files", {})
    is_whole = all((folder / name).is_file() and checksum(folder / name) == files[name] for name in files)
    return (record["status"] if is_whole else "damaged"), record


def lock_for(folder: Path) -> FileLock:
    """Held by the operating system, so it ends with its process. It lives outside the folder, which may be copied."""
    locks = folder.parent.parent / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    return FileLock(locks / f"{folder.name}.lock")


def is_training(folder: Path) -> bool:
    if not (folder.parent.parent / "locks").is_dir():  # so that only looking creates nothing
        return False
    try:
        with lock_for(folder).acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # the folder is read-only
        return False


def sweeps_lock(outputs: Path) -> FileLock:
    """Guards the names and the records of all sweeps."""
    return lock_for(outputs / "sweeps" / "sweeps")


def new_stamp() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def split_stamp(folder: Path) -> tuple[str, str]:
    """The former name and the stamp of a folder that was moved aside."""
    match = STAMPED.fullmatch(folder.name)
    assert match
    return match[1], match[2]


def move_aside(folder: Path, stamp: str | None = None) -> Path:
    """The caller holds the lock."""
    target = folder.parent.parent / REPLACED / f"{folder.name}-{stamp or new_stamp()}"
    target.parent.mkdir(exist_ok=True)
    replace_file(folder, target)
    return target


def amend_record(folder: Path, **fields: object) -> None:
    """The caller holds the lock."""
    write_json(folder / RUN, read_record(folder / RUN) | fields)


def note_latest(folder: Path) -> None:
    """`latest` now means this run, also if it was reused."""
    with suppress(OSError):  # a finished run can be reused from a folder that is read-only
        if (folder / RUN).exists():
            (folder.parent.parent / LATEST).write_text(f"{folder.name}\n", encoding="utf-8")


def last_asked_for(outputs: Path) -> Path | None:
    """None if no run was noted, or if its folder is gone."""
    with suppress(OSError, ValueError):
        folder = outputs / "runs" / Path((outputs / LATEST).read_text(encoding="utf-8").strip()).name
        if (folder / RUN).exists():
            return folder
    return None


def run_names(runs: Path) -> list[str]:
    return sorted(path.name for path in runs.glob("*"))


def other_versions(folder: Path, stem: str, names: list[str]) -> list[Path]:
    """The same run as made by other code, the newest first. `names` come from `run_names`."""
    alike = names[bisect_left(names, stem) : bisect_left(names, f"{stem}g")]  # a version has the digits 0 to f
    versions = [name for name in alike if name != folder.name and re.fullmatch(r"[0-9a-f]+", name.removeprefix(stem))]
    others = [folder.with_name(name) for name in versions if (folder.with_name(name) / RUN).exists()]
    return sorted(others, key=lambda other: (other / RUN).stat().st_mtime, reverse=True)
