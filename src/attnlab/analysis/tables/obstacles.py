"""Why the commands that repeat some runs would not plan those very runs here and now, and what to do about it.

A plugin's files are read and hashed, never executed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PureWindowsPath

from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.repeating import can_be_checked, code_change, has_current_code, plugin_paths
from attnlab.analysis.tables.wording import Message
from attnlab.errors import UserError
from attnlab.runs.importing import Plugin
from attnlab.runs.stored_run import PARENT_KEYS, StoredRun
from attnlab.source.fingerprint import has_fingerprint
from attnlab.source.reads import changed_reads, described

DATA_KEYS = ("data.path", "data.target_path", "data.tokenizer_file")
RUN_ID = re.compile(r".+-s\d+-[0-9a-f]+")


def obstacles(runs: list[StoredRun]) -> list[Message]:
    """Empty if the commands plan exactly these runs."""
    runs = _one_of_each(runs)
    found = [*_other_code(runs), *changed_inputs(runs), *_other_texts(runs), *earlier_models(runs)]
    if not all(map(can_be_checked, runs)):
        found.append(Message("repeat.unchecked"))
    return found


def changed_inputs(runs: list[StoredRun]) -> list[Message]:
    """The plugins and the data files that are no longer as the runs found them."""
    runs = _one_of_each(runs)
    return [*_other_plugins(runs), *_other_files(runs)]


def earlier_models(runs: list[StoredRun]) -> Iterator[Message]:
    """What `init_from` and a teacher need. A published model needs nothing, because it is downloaded."""
    for key in PARENT_KEYS:
        names = {PureWindowsPath(str(run.config.get(key))).name: key in run.parents for run in runs}
        for name, is_known in names.items():
            if is_known or RUN_ID.fullmatch(name):
                yield Message("repeat.parent" if is_known else "repeat.unknown parent", {"key": key, "run": name})


def ancestors(runs: list[StoredRun]) -> list[StoredRun]:
    """The runs that must be trained before these, in their order."""
    parents = list({parent.id: parent for run in runs for parent in run.parents.values()}.values())
    earlier = ancestors(parents) if parents else []
    return list({run.id: run for run in earlier + parents}.values())


def _one_of_each(runs: list[StoredRun]) -> list[StoredRun]:
    """Of the seeds of a variant, the latest."""
    variants = grouped(runs, lambda run: (run.group, run.code, run.parts))
    return [max(seeds, key=lambda run: run.started) for seeds in variants]


def _other_code(runs: list[StoredRun]) -> Iterator[Message]:
    change = code_change(runs)
    earlier = [run.version for run in runs if not has_current_code([run])]
    if change:
        yield Message("repeat.new runs", {"change": change})
    elif earlier:
        yield Message("repeat.code of some", {"versions": list(dict.fromkeys(earlier))})


def _other_plugins(runs: list[StoredRun]) -> Iterator[Message]:
    stale: dict[str, list[StoredRun]] = {}  # by the file that differs
    reads: dict[tuple[str, str], str] = {}  # a run's id, by a plugin and what it has read
    for run in (run for run in runs if run.record["code"].get("plugins")):
        plugins = _read_plugins(plugin_paths(run))
        files = {file.name: file for plugin in plugins for file in plugin.files}
        for name, recorded in run.record["code"]["plugins"].items():
            if name not in files or not has_fingerprint(files[name].content, files[name].path, recorded):
                stale.setdefault(name, []).append(run)
        for plugin in plugins:
            then = (run.record["code"].get("reads") or {}).get(plugin.name, {})
            reads |= {(plugin.name, read): run.id for read in changed_reads(then, plugin.path.parent)}
    for name, own in stale.items():
        versions = list(dict.fromkeys(run.revision for run in own))
        yield Message("repeat.plugin", {"file": name, "versions": versions, "run": own[-1].id})
    for (name, read), id in reads.items():
        yield Message("repeat.read", {"file": name, "what": described(read), "run": id})


def _read_plugins(paths: list[str]) -> list[Plugin]:
    """Without those that are missing, or that are no longer valid Python."""
    plugins = []
    for path in paths:
        with suppress(OSError, UserError):
            plugins.append(Plugin.read(Path(path).expanduser().resolve()))
    return plugins


def _other_files(runs: list[StoredRun]) -> Iterator[Message]:
    """Only reading a file as data would show whether its text is the same, so its date stands in."""
    latest = {(key, str(run.config[key])): run for run in runs for key in DATA_KEYS if run.config.get(key)}
    for (key, name), run in latest.items():
        try:
            modified = _modified(Path(name).expanduser())
        except OSError:
            yield Message("repeat.file", {"key": key, "file": name})
            continue
        with suppress(ValueError):  # the record has no date
            if modified > datetime.fromisoformat(run.started).timestamp():
                yield Message("repeat.file edited", {"file": name, "run": run.id})


def _modified(path: Path) -> int:
    """In whole seconds, like a run's start."""
    inside = path.iterdir() if path.is_dir() else ()
    return int(max(file.stat().st_mtime for file in (path, *inside)))


def _other_texts(runs: list[StoredRun]) -> Iterator[Message]:
    read = [run for run in runs if run.data["fingerprints"]]
    alike = grouped(read, lambda run: (frozenset(run.settings.items()), *map(run.config.get, DATA_KEYS)))
    if any(len({run.group for run in same}) > 1 for same in alike):
        yield Message("repeat.texts")
