"""A report's folder. Prose that the user has edited is kept, the rest refreshes, and no edit is lost."""

import hashlib
import logging
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import checksum, read_json, write_json

log = logging.getLogger(__name__)

RECORD = ".report.json"
REFRESHED = ("generated/", "figures/")


@dataclass
class Folder:
    path: Path
    cover: dict[str, str] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each file as it was last generated
    request: dict[str, Any] = field(default_factory=dict)  # the options that it was last written with

    @classmethod
    def open(cls, path: Path) -> "Folder":
        if not (path / RECORD).exists():
            if path.is_file() or any(path.glob("[!.]*")):
                raise UserError(f"{path} exists and is not a report's folder. Name a new or empty folder with --out.")
            return cls(path)
        try:
            record = read_json(path / RECORD)
            return cls(path, dict(record["cover"]), dict(record["written"]), dict(record.get("request", {})))
        except (UserError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path / RECORD} is damaged, so it is not known which files you have edited. "
                "Name another folder with --out, and copy your sections into it."
            ) from error

    def as_saved(self, files: dict[str, bytes]) -> dict[str, bytes]:
        """What the folder will hold after `save(files)`, the user's own sections included."""
        names = [path.relative_to(self.path).as_posix() for path in sorted(self.path.glob("sections/*.tex"))]
        own = [name for name in names if name not in files or self._edited(name, files[name])]
        return files | {name: (self.path / name).read_bytes() for name in own}

    def own_text(self) -> str:
        """The prose that the user has written or edited."""
        paths = [*self.path.glob("*.tex"), *self.path.glob("sections/*.tex")]
        own = (path for path in paths if self._edited(path.relative_to(self.path).as_posix()))
        return "".join(path.read_text("utf-8", "replace") for path in own)

    def save(self, files: dict[str, bytes]) -> list[str]:
        """Returns the prose files that were kept."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._record()  # first, so that an interrupted save can be repeated
        for name in self.written.keys() - files.keys():  # lest an old plot reach the report
            path = self.path / name
            if path.is_file() and path.resolve().is_relative_to(self.path.resolve()) and not self._edited(name):
                path.unlink()
        kept = []
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(exist_ok=True)
            if not self._edited(name, content):
                path.write_bytes(content)
            elif name.startswith(REFRESHED):
                backup = path.rename(_unused(path, "edited"))
                path.write_bytes(content)
                log.warning("%s is generated again each time. Your edited version is saved as %s.", path, backup.name)
            else:
                kept.append(name)
                if _sum(content) != self.written.get(name):
                    (fresh := _unused(path, "new")).write_bytes(content)
                    log.warning("Your %s may no longer fit the runs: compare it with %s.", path, fresh.name)
        self.written = {name: _sum(content) for name, content in files.items()}
        self._record()
        return kept

    def _edited(self, name: str, fresh: bytes = b"") -> bool:
        path = self.path / name
        return path.exists() and checksum(path) not in (self.written.get(name), fresh and _sum(fresh))

    def _record(self) -> None:
        write_json(self.path / RECORD, {"cover": self.cover, "written": self.written, "request": self.request})


def _sum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unused(path: Path, word: str) -> Path:
    return next(each for number in count(1) if not (each := path.with_name(f"{path.name}.{word}-{number}")).exists())
