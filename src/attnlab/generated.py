"""A folder of files that attnlab writes again and again, and that the user may edit in between. No edit is lost."""

import hashlib
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from attnlab.errors import UserError
from attnlab.files import checksum, read_json, write_atomically, write_json

log = logging.getLogger(__name__)


@dataclass
class Generated:
    folder: Path
    sums: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each file, as attnlab last wrote it

    @classmethod
    def open(cls, listing: Path) -> "Generated":
        """`listing` is the file in the folder that keeps the sums."""
        if not listing.exists():
            return cls(listing.parent)
        try:
            return cls(listing.parent, dict(read_json(listing)))
        except (UserError, TypeError, ValueError) as error:
            raise UserError(
                f"{listing} is damaged, so attnlab cannot tell its own files from yours. "
                f"Move {listing.parent} aside, or name another folder with --out."
            ) from error

    def is_edited(self, name: str, fresh: bytes | None = None) -> bool:
        """Whether the file holds something else than what attnlab wrote there, or is about to write."""
        path = self.folder / name
        if not path.exists():
            return False
        if fresh is not None and path.read_bytes() == fresh:
            return False
        return checksum(path) != self.sums.get(name)

    def write(self, name: str, content: bytes) -> None:
        """The numbers must be those of the runs, so an edited file gives way, and is kept under another name."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.is_edited(name, content):
            backup = path.rename(unused_name(path, "edited"))
            log.warning("%s is generated again each time. Your edited version is saved as %s.", path, backup.name)
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)
        self.sums[name] = sum_of(content)

    def remove_all_but(self, names: Collection[str]) -> None:
        """So that no old plot reaches a report. An edited file stays, and is still known as one of ours."""
        for name in [name for name in self.sums if name not in names]:
            path = self.folder / name
            if path.is_file() and path.resolve().is_relative_to(self.folder.resolve()):
                if self.is_edited(name):
                    continue
                path.unlink()
                with suppress(OSError):  # the folder still holds something
                    path.parent.rmdir()
            del self.sums[name]

    def write_all(self, files: dict[str, bytes], listing: Path) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # The new names come first, so that a command that was interrupted can be repeated.
        write_json(listing, {name: sum_of(content) for name, content in files.items()} | self.sums)
        for name, content in files.items():
            self.write(name, content)
        write_json(listing, dict(sorted(self.sums.items())))


def sum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def unused_name(path: Path, word: str) -> Path:
    """Such as `table.tex.edited-1`."""
    number = 1
    while path.with_name(f"{path.name}.{word}-{number}").exists():
        number += 1
    return path.with_name(f"{path.name}.{word}-{number}")
