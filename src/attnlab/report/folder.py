"""A report's folder. Prose that the user has edited is kept, the rest refreshes, and no edit is lost."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import read_json, write_atomically, write_json
from attnlab.generated import Generated, sum_of, unused_name

log = logging.getLogger(__name__)

RECORD = ".report.json"
RESULTS = "generated/results.tex"
REFRESHED = ("generated/", "figures/")


@dataclass
class Folder:
    generated: Generated
    cover: dict[str, str] = field(default_factory=dict)
    request: dict[str, Any] = field(default_factory=dict)  # the options that it was last written with
    revised: float = 0.0  # when its results last changed, as a file's time; a PDF that is older has old numbers

    @property
    def path(self) -> Path:
        return self.generated.folder

    @classmethod
    def open(cls, path: Path) -> "Folder":
        if not (path / RECORD).exists():
            if path.is_file() or any(path.glob("[!.]*")):
                raise UserError(f"{path} exists and is not a report's folder. Name a new or empty folder with --out.")
            return cls(Generated(path))
        try:
            record = read_json(path / RECORD)
            generated = Generated(path, dict(record["written"]))
            return cls(
                generated, dict(record["cover"]), dict(record.get("request", {})), float(record.get("revised", 0))
            )
        except (UserError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path / RECORD} is damaged, so it is not known which files you have edited. "
                "Name another folder with --out, and copy your sections into it."
            ) from error

    def as_saved(self, files: dict[str, bytes]) -> dict[str, bytes]:
        """What the folder will hold after `save(files)`, the user's own sections included."""
        names = self._names("sections/*.tex")
        own = [name for name in names if name not in files or self.generated.is_edited(name, files[name])]
        return files | {name: (self.path / name).read_bytes() for name in own}

    def own_text(self) -> str:
        """The prose that the user has written or edited."""
        names = self._names("*.tex") + self._names("sections/*.tex")
        own = filter(self.generated.is_edited, names)
        return "".join((self.path / name).read_text("utf-8", "replace") for name in own)

    def save(self, files: dict[str, bytes]) -> list[str]:
        """Returns the prose files that were kept."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._record()  # first, so that an interrupted save can be repeated
        self.generated.remove_all_but(files)
        prose = [name for name in files if not name.startswith(REFRESHED)]
        kept = [name for name in prose if self.generated.is_edited(name, files[name])]
        earlier_results = self.generated.sums.get(RESULTS)
        try:
            for name, content in files.items():
                if name in kept:
                    self._offer(name, content)
                else:
                    self.generated.write(name, content)
        finally:  # or the files that were written before an error would look edited
            if earlier_results and earlier_results != self.generated.sums[RESULTS]:
                self.revised = (self.path / RESULTS).stat().st_mtime
            self._record()
        return kept

    def _offer(self, name: str, stock: bytes) -> None:
        """If the stock text of an edited file has changed, it is put beside that file, once."""
        if sum_of(stock) != self.generated.sums.get(name):
            fresh = unused_name(self.path / name, "new")
            write_atomically(fresh, stock)
            self.generated.sums[name] = sum_of(stock)
            log.warning("Your %s may no longer fit the runs: compare it with %s.", self.path / name, fresh.name)

    def _names(self, pattern: str) -> list[str]:
        return [path.relative_to(self.path).as_posix() for path in sorted(self.path.glob(pattern))]

    def _record(self) -> None:
        record = {"cover": self.cover, "written": self.generated.sums, "request": self.request, "revised": self.revised}
        write_json(self.path / RECORD, record)
