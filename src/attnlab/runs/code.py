"""The code that counts in one run: its fingerprints for the id, and the copy that the run's folder keeps."""

import base64
import difflib
import hashlib
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.metadata import PackageNotFoundError, files
from typing import Any

from attnlab import registry
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.messages import IN_CHECKOUT
from attnlab.registry import Part
from attnlab.runs.plugins import Plugin, active_imports, counting, fingerprints
from attnlab.runs.records import CODE, PATCH
from attnlab.source.counted import core_files, part_files
from attnlab.source.reads import changed_reads, described
from attnlab.source.snapshot import PACKAGE, code_files, edited_since_import, once_per_snapshot, sources
from attnlab.source.user_code import quoted_words

DIGITS = 6


@dataclass(frozen=True)
class Code:
    core: dict[str, str]  # the fingerprint of each file of attnlab that counts in every run
    parts: dict[str, str]  # and of each file that counts because of this run's parts
    plugins: tuple[Plugin, ...] = ()
    patch: str = ""
    later_reads: str = ""  # tells it from runs whose plugins found other things while they trained; see identity.py

    @classmethod
    def of_run(cls, config: RunConfig, earlier: Sequence[RunConfig] = ()) -> "Code":
        """`earlier` are the configs of the models that it starts from or learns from."""
        used = [part for run in (config, *earlier) for part in _used_parts(run)]
        plugins = counting(used)
        users_files = [file for plugin in plugins for file in plugin.files]
        # A plugin can also build a part by its name, in a config of its own.
        words = {word for file in users_files for word in quoted_words(file)}
        used += [part for part in registry.every_part() if part.name in words]
        builtin = tuple(_file_of(part) for part in used if part.is_builtin)
        return cls(core_files(), part_files(builtin, tuple(users_files)), plugins, _patch())

    @property
    def files(self) -> dict[str, str]:
        return self.core | self.parts

    @cached_property
    def version(self) -> str:
        """The end of the run's id."""
        return digest([self._shared_version, self._parts_version], DIGITS)

    @property
    def record(self) -> dict[str, Any]:
        return {
            "fingerprint": self._shared_version,
            "files": self.files,
            "plugins": fingerprints(self.plugins),
            "entry_points": [plugin.name for plugin in self.plugins],
            "parts": self._parts_version,
            "reads": {plugin.name: plugin.read_at_import for plugin in self.plugins if plugin.read_at_import},
            "mixed": False,
        }

    @property
    def stored(self) -> dict[str, bytes]:
        """By path within the run's folder."""
        copies = {f"{CODE}/{file.name}": file.content for plugin in self.plugins for file in plugin.files}
        return copies | ({f"{CODE}/{PATCH}": self.patch.encode()} if self.patch else {})

    def differences(self, recorded: dict[str, Any]) -> list[str]:
        """What differs from the `code` field of a run.json: files, and what the plugins have read."""
        ours = self.files | fingerprints(self.plugins)
        theirs = (recorded.get("files") or {}) | (recorded.get("plugins") or {})
        files = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
        return [*files, *map(described, self.changed_reads(recorded))]

    def changed_reads(self, recorded: dict[str, Any]) -> dict[str, str]:
        """The reads in the `code` field of a run.json that would now find something else, with their new values."""
        changed: dict[str, str] = {}
        for plugin in self.plugins:
            changed |= changed_reads((recorded.get("reads") or {}).get(plugin.name, {}), plugin.path.parent)
        return changed

    def reads_so_far(self, *earlier: dict[str, dict[str, str]] | None) -> dict[str, dict[str, str]]:
        """By plugin, what it has read in this process. It is added to `earlier` results of this method."""
        here = {active.plugin.name: active.found for active in active_imports()}
        reads: dict[str, dict[str, str]] = {plugin.name: {} for plugin in self.plugins}
        for known in filter(None, [*earlier, here]):
            for name in reads:
                reads[name] |= known.get(name, {})
        return {name: values for name, values in reads.items() if values}

    def refuse_changes(self) -> None:
        """Called by the process that trains, which may have started long after the run was planned."""
        loaded = code_files()
        edited = [name for name, planned in self.files.items() if loaded.get(name) != planned]
        if edited:
            raise edited_since_import(PACKAGE / edited[0])
        changed = self.changed_reads(self.record)
        if changed:
            raise changed_since_planning(min(changed))

    @property
    def _shared_version(self) -> str:
        """The same for a part's runs and their baseline, so that they are compared."""
        always = [plugin for plugin in self.plugins if plugin.counts_always]
        return digest([self.core, [_version(plugin) for plugin in always]], DIGITS)  # in order: the later patch wins

    @property
    def _parts_version(self) -> str | None:
        versions = sorted(_version(plugin) for plugin in self.plugins if not plugin.counts_always)
        if versions or self.parts or self.later_reads:
            return digest([self.parts, versions, self.later_reads], DIGITS)
        return None


def changed_since_planning(read: str) -> UserError:
    return UserError(
        f"A plugin reads {described(read)}, which has changed since this command began. "
        "Repeat the command, so that all its runs read the same."
    )


def _used_parts(config: RunConfig) -> list[Part]:
    used = [part for key in registry.KEYS for part in config.parts(key)]
    reported = [name for kind in registry.METRIC_KINDS for name in config.part("task").trait(kind)]
    return used + [part for name, part in registry.parts("metric").items() if part.is_builtin and name in reported]


@cache
def _file_of(part: Part) -> str:
    return part.file.relative_to(PACKAGE).as_posix()


def _version(plugin: Plugin) -> str:
    return digest([fingerprints([plugin]), plugin.read_at_import])


def git(*arguments: str) -> str | None:
    """None outside a Git checkout."""
    with suppress(OSError, subprocess.SubprocessError):
        if IN_CHECKOUT:
            command = ["git", *arguments]
            return subprocess.check_output(command, cwd=PACKAGE, stderr=subprocess.DEVNULL, encoding="utf-8")
    return None


@once_per_snapshot
def _patch() -> str:
    """Against the checkout's commit. A file whose original is not at hand is written whole, as a new file."""
    lines: list[str] = []
    for name, content in sources().items():
        if _is_original(name, content):
            continue
        before = git("show", f"HEAD:./{name}") if name in _committed() else None
        after = content.decode(errors="replace").replace("\r\n", "\n")
        names = ("/dev/null" if before is None else f"a/src/attnlab/{name}", f"b/src/attnlab/{name}")
        lines += difflib.unified_diff((before or "").splitlines(True), after.splitlines(True), *names)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _is_original(name: str, content: bytes) -> bool:
    if IN_CHECKOUT:
        content = content.replace(b"\r\n", b"\n")
        return _committed().get(name) == hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
    checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return _installed().get(f"attnlab/{name}") == checksum


@lru_cache(maxsize=1)
def _committed() -> dict[str, str]:
    """Git's hash of each file."""
    entries = (line.partition("\t") for line in (git("ls-tree", "-r", "HEAD", ".") or "").splitlines())
    return {name: facts.split()[-1] for facts, _, name in entries}


@lru_cache(maxsize=1)
def _installed() -> dict[str, str]:
    """The checksum that the wheel gave each file."""
    with suppress(PackageNotFoundError):
        return {file.as_posix(): file.hash.value for file in files("attnlab") or () if file.hash}
    return {}
