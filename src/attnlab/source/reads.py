"""What a user's code has read, in a form that a run's record can hold. watching.py notices the reads.

A read has a name, such as "file ./table.txt" or "variable SLOPE", and a hash of what was found.
"""

import getpass
import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from attnlab.files import checksum, digest

MISSING = "missing"
UNSTEADY = "changed while it was in use"  # equal to no hash
OWN_FOLDERS = ("__pycache__", "outputs", "results")  # Python and attnlab make these beside a plugin
LARGE_BYTES = 2**20  # a larger file is hashed again only if its size or its times have changed


@dataclass(eq=False)
class Reads:
    """Of one of the user's files, since it was imported."""

    folder: Path  # of the plugin
    found: dict[str, str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)  # the places of what the code has made itself

    def note_variable(self, variable: str) -> None:
        name = f"variable {variable}"
        if name not in self.found:
            self.found[name] = current_value(name, self.folder)

    def note_path(self, kind: str, path: Path) -> None:
        """`kind` is `file` for its content, `folder` for the names in it, or `path` for whether it exists."""
        place = _place(path, self.folder)
        if place in self.written:
            return
        name = f"{kind} {place}"
        value = current_value(name, self.folder)
        if self.found.setdefault(name, value) != value:
            self.found[name] = UNSTEADY

    def note_writing(self, path: Path) -> None:
        """A log or a cache that the code makes is a result of the run, and does not decide it."""
        place = _place(path, self.folder)
        self.written.add(place)
        for name in (f"file {place}", f"path {place}"):
            if self.found.get(name) == MISSING:
                del self.found[name]

    @property
    def has_changed(self) -> bool:
        return bool(changed_reads(self.found, self.folder))


def changed_reads(found: dict[str, str], folder: Path) -> dict[str, str]:
    """The reads that would now find something else, with their new values."""
    now = {name: current_value(name, folder) for name in found}
    return {name: value for name, value in now.items() if value != found[name]}


def current_value(name: str, folder: Path) -> str:
    kind, _, place = name.partition(" ")
    if kind == "variable" and place.endswith("*"):
        return digest({name: value for name, value in os.environ.items() if name.startswith(place[:-1])})
    if kind == "variable":
        return digest([place, os.environ[place]]) if place in os.environ else MISSING
    path = _path(place, folder)
    with suppress(OSError, ValueError):
        if kind == "folder":
            return digest(sorted(name for name in os.listdir(path) if name not in OWN_FOLDERS and name[0] != "."))
        if kind == "path" and path.exists():
            return "folder" if path.is_dir() else "file"
        if kind == "file" and path.is_file():
            return _content(path)
    return MISSING


def described(name: str) -> str:
    """For a message: "the file table.txt"."""
    return "the " + name.replace("{plugin}/", "").replace("{plugin}", ".").replace(" ./", " ")


def _content(path: Path) -> str:
    status = path.stat()
    if status.st_size < LARGE_BYTES:
        return checksum(path)[:16]
    return _large_content(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _large_content(path: Path, *size_and_times: int) -> str:
    return checksum(path)[:16]


def _anchors(folder: Path) -> dict[str, Path]:
    return {"{plugin}": folder, ".": Path.cwd(), "~": Path(os.path.expanduser("~"))}


def _place(path: Path, folder: Path) -> str:
    """It finds the file again after a project has moved, and it does not tell who the user is."""
    if not path.is_absolute():
        return "/".join([".", *path.parts])
    for anchor, root in _anchors(folder).items():
        if path.is_relative_to(root) and root != root.parent:
            return "/".join([anchor, *path.relative_to(root).parts])
    return path.as_posix().replace(_user(), "{user}")


def _path(place: str, folder: Path) -> Path:
    anchor, _, rest = place.partition("/")
    anchors = _anchors(folder)
    if anchor in anchors:
        return anchors[anchor] / rest
    return Path(place.replace("{user}", _user()))


def _user() -> str:
    with suppress(OSError, KeyError):  # a container may run under a number that has no name
        return getpass.getuser()
    return "{user}"
