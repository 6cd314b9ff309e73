"""The names that users give to runs and sweeps."""

import re
from contextlib import suppress
from pathlib import Path

from attnlab.errors import UserError
from attnlab.runs.records import Record

NAME = "name.txt"  # in a run's folder. It is not in run.json, which a run replaces while it trains
VALID = re.compile(r"[^\W_]([\w.=+-]{0,62}[\w=+-])?")
# What else lives in a results folder, and the names that Windows keeps for devices.
RESERVED = re.compile(
    r"published|evaluations|report(-en|-zh)?|runs|sweeps|runs\.csv|index\.html|summary\.md|"
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
)
KEY = "sweep.name="


def check_name(name: str) -> None:
    """A sweep's name is also the name of a folder, on any system."""
    if not VALID.fullmatch(name) or ".." in name or len(name.encode()) > 160:
        raise UserError(
            f"{name!r} cannot be a name. Use at most 64 letters, digits and the signs _ - + = and the dot. "
            "Start with a letter or a digit, and put a dot only between other characters."
        )
    if RESERVED.fullmatch(name.lower()) or name.lower() in ("latest", "null"):
        raise UserError(f"The name {name} already has a meaning in attnlab or in Windows. Choose another name.")


def name_of_run(folder: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (folder / NAME).read_text(encoding="utf-8-sig").strip() or None
    return None


def is_named(sweep: Record) -> bool:
    """Whether the user chose its name."""
    return any(argument.startswith(KEY) for argument in sweep.get("overrides", []))


def with_name(sweep: Record, name: str) -> Record:
    """Its command gives the name too. It keeps its short name, by which reports and its other copies know it."""
    others = [argument for argument in sweep["overrides"] if not argument.startswith(KEY)]
    command = re.sub(r' "?sweep\.name=\S+', "", sweep["command"])
    return sweep | {
        "name": name,
        "short_name": sweep.get("short_name", sweep["name"]),
        "command": f"{command} {KEY}{name}",
        "overrides": [*others[:-1], f"{KEY}{name}", *others[-1:]],  # the seeds stay last
    }


def is_start_of_hash(text: str, id: str) -> bool:
    """The ids of a sweep start alike, so a run can also be named by the first digits of the hash at its end."""
    return len(text) >= 4 and id.rpartition("-")[2].startswith(text)
