"""The user's config files and plugins, each where a hand-in's commands look for it. Nothing is executed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.records.sources import stored_text
from attnlab.analysis.tables.commands import cell_overrides
from attnlab.analysis.tables.obstacles import ancestors
from attnlab.analysis.tables.repeating import lost_settings, typed_plugins
from attnlab.config.compose import OWN_CONF, listed
from attnlab.config.files import file_name
from attnlab.config.overrides import GROUPS, parse
from attnlab.report.replanning import files_that_plan
from attnlab.report.writing import Report
from attnlab.runs.own_config import FOLDER, is_own
from attnlab.runs.stored_run import StoredRun

CONFIG_DIR = "--config-dir="


@dataclass
class OwnFiles:
    texts: dict[str, str] = field(default_factory=dict)  # by place
    missing: dict[str, str] = field(default_factory=dict)  # by place, the id of a run that needs it


@dataclass(frozen=True)
class _Command:
    overrides: list[str]  # as the hand-in has them
    run: StoredRun  # with its paths

    @property
    def folder(self) -> str:
        """Where it looks for config files."""
        return PureWindowsPath(_config_dir(self.overrides)).name

    @property
    def copies(self) -> dict[str, str]:
        texts = {name: stored_text(self.run, f"{FOLDER}/{name}") for name in self.run.record.get("config_files") or ()}
        return {name: text for name, text in texts.items() if text is not None}

    @property
    def named(self) -> set[str]:
        """The user's config files that it names. A plugin's model or corpus is a choice without a file."""
        config = self.run.config
        parts = {f"model/{config.get('model.architecture')}.yaml"}
        if config.get("corpus.kind") == "builtin":
            parts.add(f"data/{config['data.name']}.yaml")
        choices = parse([argument for argument in self.overrides if argument.partition("=")[0] in GROUPS])
        names = {
            file_name(f"{choice.key_or_group}/{name}")
            for choice in choices
            if not choice.is_sweep_override()
            for name in listed(choice.value())
        }
        return set(filter(is_own, names - (parts - self.copies.keys())))


def own_files(report: Report) -> OwnFiles:
    found = OwnFiles()
    commands = sorted(_commands(report), key=lambda command: command.run.started)
    for alike in grouped((command for command in commands if command.named), lambda command: command.folder):
        _add_configs(found, alike)
    _add_plugins(found, commands, report)
    found.texts = {place: report.hider.hide_in_code(text) for place, text in sorted(found.texts.items())}
    return found


def _commands(report: Report) -> Iterator[_Command]:
    """A sweep may have reused runs of another command, so its own arguments count."""
    for comparison in report.comparisons:
        for row in comparison.rows + comparison.discarded:
            earlier = ancestors(row.runs)
            for run in (*earlier, *row.runs):
                overrides = run.record["overrides"]
                if comparison.sweep and run not in earlier:
                    overrides = cell_overrides(comparison.sweep, row)
                yield _Command(overrides, report.with_paths.get(run.id, run))


def _add_configs(found: OwnFiles, commands: list[_Command]) -> None:
    """The runs' latest copies if they serve every command, else today's files."""
    folder = commands[0].folder
    copies = {name: text for command in commands for name, text in command.copies.items()}
    typed = [_config_dir(command.run.record["overrides"]) for command in commands]
    today: dict[str, str] = {}
    for place in dict.fromkeys([folder, *(place for place in typed if PureWindowsPath(place).name == folder)]):
        today |= _config_texts(Path(place))
    best = _tried(today | copies, commands, folder)
    if best.missing:
        best = min(best, _tried(copies | today, commands, folder), key=lambda tried: len(tried.missing))
    found.texts |= best.texts
    found.missing |= best.missing


def _tried(texts: dict[str, str], commands: list[_Command], folder: str) -> OwnFiles:
    tried = OwnFiles()
    for seeds in grouped(commands, lambda command: (command.run.group, *sorted(command.named))):
        command = seeds[-1]
        overrides, copies = command.overrides, command.copies
        used: list[str] | None = list(copies)
        if not (command.named <= copies.keys() and copies.items() <= texts.items()):
            # After an edit, the report's command types the settings that the file no longer gives.
            restored = lost_settings(overrides, command.run) if copies else []
            used = files_that_plan(texts, [*overrides, *restored], command.run)
        if used is None:
            tried.missing |= {f"{folder}/{name}": command.run.id for name in sorted(command.named)}
        else:
            tried.texts |= {f"{folder}/{name}": texts[name] for name in used}
    return tried


def _add_plugins(found: OwnFiles, commands: list[_Command], report: Report) -> None:
    """Their latest versions. A command also loads the plugins that none of its runs uses, and so keeps."""
    unused: dict[str, tuple[Path, str]] = {}
    for command in commands:
        run, code = command.run, command.run.record["code"]
        paths = typed_plugins(command.overrides)
        if not paths and command.named:
            paths = listed(run.config.get("plugins"))
        entry_points = set(run.plugins)
        for path in paths:
            place = PurePosixPath(PureWindowsPath(report.hider.hide(path)).as_posix())
            if place.is_absolute() or ".." in place.parts:
                place = PurePosixPath(place.name)
            if place.name not in entry_points:
                unused[str(place)] = Path(path).expanduser(), run.id
                continue
            for name in (code.get("plugins") or {}).keys() - (entry_points - {place.name}):
                text = stored_text(run, name)
                if text is not None:
                    found.texts[str(place.parent / name)] = text
    for name, (file, id) in unused.items():
        if name in found.texts:
            continue
        if file.suffix == ".py" and file.is_file():
            found.texts[name] = file.read_text("utf-8-sig", "replace")
        else:
            found.missing[name] = id


def _config_dir(overrides: list[str]) -> str:
    typed = (argument.removeprefix(CONFIG_DIR) for argument in overrides if argument.startswith(CONFIG_DIR))
    return next(typed, str(OWN_CONF))


def _config_texts(folder: Path) -> dict[str, str]:
    texts = {}
    for path in folder.rglob("*.yaml"):
        name = path.relative_to(folder).as_posix()
        with suppress(OSError, ValueError):  # no run can have used it
            if is_own(name):
                texts[name] = path.read_text(encoding="utf-8")
    return texts
