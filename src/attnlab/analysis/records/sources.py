"""The versions of attnlab's code that the runs used, and their source as it was then. Nothing here runs that source."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from attnlab.analysis.compare.pooling import grouped
from attnlab.errors import UserError
from attnlab.runs.code import git
from attnlab.runs.records import CODE, PATCH
from attnlab.runs.stored_run import StoredRun
from attnlab.source.counted import counts_always
from attnlab.source.fingerprint import has_fingerprint
from attnlab.source.snapshot import PACKAGE, sources


@dataclass(frozen=True)
class Checkout:
    """The working copy in which a run was started."""

    commit: str | None
    is_edited: bool  # src/ or conf/ differed from the commit
    patch: str  # the edits to the code, where the run kept them

    @classmethod
    def of(cls, run: StoredRun) -> "Checkout":
        where = run.record.get("environment") or {}
        commit = str(where.get("commit"))
        known = commit if re.fullmatch(r"[0-9a-f]+", commit) else None
        return cls(known, bool(where.get("edited")), stored_text(run, PATCH) or "")

    @cached_property
    def patched_files(self) -> dict[str, str]:
        """The hunks for each file, by its name within the package."""
        parts = re.split(r"(?m)^--- (?:/dev/null|a/.*)\n\+\+\+ b/src/attnlab/(.*)\n", self.patch)
        return dict(zip(parts[1::2], parts[2::2], strict=True))

    def text(self, file: str) -> str:
        committed = None
        with suppress(ValueError):  # it is no UTF-8
            committed = git("show", f"{self.commit}:./{file}") if self.commit else None
        return _applied(self.patched_files.get(file, ""), committed or "")


@dataclass
class Version:
    runs: list[StoredRun]  # the oldest first
    _texts: dict[str, str | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.runs[0].version

    @property
    def files(self) -> dict[str, str]:
        """The fingerprint of each file. A run has only those of parts/ that it uses."""
        return {name: value for run in self.runs for name, value in (run.record["code"].get("files") or {}).items()}

    @cached_property
    def checkouts(self) -> list[Checkout]:
        return list(dict.fromkeys(map(Checkout.of, self.runs)))

    @property
    def edits(self) -> str:
        """The stored patch. Outside Git it holds every file whole, and then it shows no edit."""
        first = self.checkouts[0]
        return first.patch if first.commit or 2 * len(first.patched_files) < len(self.files) else ""

    def differing_files(self, other: "Version") -> list[str]:
        names = {name for name, _ in self.files.items() ^ other.files.items()}
        return sorted(name for name in names if counts_always(name) or (name in self.files and name in other.files))

    def text(self, file: str) -> str | None:
        """From Git and the stored patch, or today's file: whichever has the recorded fingerprint. Else None."""
        if file not in self._texts:
            fitting = (text for text in self._candidates(file) if self._ran(file, text))
            self._texts[file] = next(fitting, None)
        return self._texts[file]

    def _candidates(self, file: str) -> Iterator[str]:
        for checkout in self.checkouts:
            yield checkout.text(file)
        yield sources().get(file, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def _ran(self, file: str, text: str) -> bool:
        try:
            return has_fingerprint(text.encode(), PACKAGE / file, self.files.get(file))
        except UserError:
            return False


def versions(runs: list[StoredRun]) -> list[Version]:
    """The oldest first."""
    return [Version(same) for same in grouped(sorted(runs, key=lambda run: run.started), lambda run: run.code)]


def source_difference(first: Version, later: Version) -> str:
    """Empty unless every file that differs is at hand in both versions. The model's files come first."""
    differences = []
    for file in sorted(later.differing_files(first), key=lambda file: not file.startswith("model/")):
        before, after = (version.text(file) if file in version.files else "" for version in (first, later))
        if before is None or after is None:
            return ""
        differences.append(_unified(file, before, after))
    return "".join(differences)


def edit_between(before: StoredRun, after: StoredRun) -> str:
    """How the code of two runs differs: the user's files, then attnlab's. Empty if that cannot be seen."""
    files = dict.fromkeys(name for run in (before, after) for name in run.record["code"].get("plugins") or ())
    own = [_unified(name, stored_text(before, name) or "", stored_text(after, name) or "") for name in files]
    return "".join(own) + source_difference(Version([before]), Version([after]))


def _unified(file: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), file, file, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def stored_text(run: StoredRun, name: str) -> str | None:
    """A file of the run's `code/` folder."""
    stored = (run.folder / CODE).resolve()
    path = (stored / name).resolve()
    return path.read_text("utf-8-sig", "replace") if path.is_relative_to(stored) and path.is_file() else None


def _applied(hunks: str, original: str) -> str:
    """The caller checks the result against a fingerprint, so a patch that does not fit needs no error."""
    old = original.splitlines(keepends=True)
    new: list[str] = []
    at = 0  # in the old lines
    for line in hunks.splitlines(keepends=True):
        header = re.match(r"@@ -(\d+)", line)
        if header:
            start = max(int(header[1]) - 1, 0)
            new += old[at:start]
            at = start
        if line[0] in " +":
            new.append(line[1:])
        if line[0] in " -":
            at += 1
    return "".join(new + old[at:])
