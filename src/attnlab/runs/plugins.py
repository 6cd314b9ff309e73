"""Which of the user's files are active, so that each command runs exactly the plugins that it names.

A plugin that only registers parts can be put aside. One that patches attnlab or a library stays in force until the
process ends. Work that must not see that patch goes to a fresh process, or is refused.
"""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from attnlab import registry
from attnlab.errors import UserError
from attnlab.registry import Part
from attnlab.runs.importing import Import, Plugin, ScriptEnds
from attnlab.source import rebinding
from attnlab.source.behaviour import behaviour
from attnlab.source.user_code import SourceFile, may_patch

__all__ = ["Plugin"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass
class _Process:
    active: list[Import] = field(default_factory=list)
    patches: list[Import] = field(default_factory=list)  # all that have patched it, in their order


_process = _Process()


def load_plugins(paths: Paths) -> tuple[Plugin, ...]:
    """Make these files the active plugins, as they are on disk now. The user's own imports are returned too."""
    named = _existing_files(paths)
    stop_if_loading()
    imported = [part for part in registry.imported_by_user() if part.file not in named]
    wanted = _existing_files([*named, *(part.file for part in imported)])
    is_same = wanted == [plugin.path for plugin in loaded_plugins()]
    # A module may remember what it has read. The next run would then use that without being seen to read it.
    if not is_same or any(active.plugin.is_edited or active.found for active in _process.active):
        _replace_active([])  # first, so that no module of an earlier plugin is taken for one of these
        _replace_active([_read(path) for path in wanted])
    behaviours = {name: found for active in _process.active for name, found in active.behaviours.items()}
    for part in imported:
        if behaviour(part.definition) != behaviours.get(str(part)):
            raise UserError(
                f"{part} in this Python session is not what {part.file} defines: a file or a global variable has "
                "changed since it was imported. Please restart Python, or name the file with plugins=FILE instead of "
                "importing it. Register parts at the top level of the file, and use options for values that vary."
            )
    return loaded_plugins()


def loaded_plugins() -> tuple[Plugin, ...]:
    return tuple(active.plugin for active in _process.active)


def active_imports() -> list[Import]:
    return list(_process.active)


def counting(used: Iterable[Part]) -> tuple[Plugin, ...]:
    """The loaded plugins that can affect a result for which these parts are used."""
    files = {part.file for part in used}
    return tuple(plugin for plugin in loaded_plugins() if plugin.counts_always or plugin.paths & files)


def activate(plugins: Sequence[Plugin]) -> None:
    """Run these instead of the active plugins, unless they are the same and would read the same."""
    stop_if_loading()
    if tuple(plugins) != loaded_plugins() or any(active.has_changed_reads for active in _process.active):
        _replace_active(plugins)


def stop_if_loading() -> None:
    if registry.is_loading_plugin():
        raise ScriptEnds


def needs_fresh_process(paths: Paths) -> bool:
    """Whether this process is patched, or would probably be by these plugins."""
    plugins = [Plugin.read(path) for path in _existing_files(paths)]
    return bool(_process.patches) or any(may_patch(file) for plugin in plugins for file in plugin.files)


def refuse_foreign_patches(plugins: Sequence[Plugin]) -> None:
    """The patches in this process must be those of `plugins`, in their order."""
    remaining = list(plugins)
    for patch in _process.patches:
        if patch.plugin not in remaining:
            raise UserError(
                f"{patch.plugin.path} has changed attnlab or a library in this Python session, and that cannot be "
                "undone. This run needs other plugins, or another version of that file. Please restart Python, and "
                "name only the plugins of this run."
            )
        del remaining[: remaining.index(patch.plugin) + 1]


def refuse_other_patches() -> None:
    """A script or a notebook can patch attnlab differently from one call to the next, which no id could tell."""
    refuse_foreign_patches(loaded_plugins())
    by_plugins = {change for patch in _process.patches for change in patch.rebound}
    names = sorted(map(str, rebinding.changes() - by_plugins))
    if names:
        raise UserError(
            f"{names[0]} was replaced by code outside attnlab, and the run id could not record that change. "
            "Move that code into a file of its own, name the file with plugins=FILE, and restart Python."
        )


def fingerprints(plugins: Iterable[Plugin]) -> dict[str, str]:
    """By file name."""
    files: dict[str, SourceFile] = {}
    for plugin in plugins:
        for file in plugin.files:
            other = files.setdefault(file.name, file)
            if other.path != file.path:
                raise UserError(f"{other.path} and {file.path} have the same name. Rename one of them.")
    return {name: file.fingerprint for name, file in sorted(files.items())}


@contextmanager
def explained() -> Iterator[None]:
    """An error that passed through a plugin becomes a message with the user's own lines."""
    try:
        yield
    except (Exception, SystemExit) as error:
        message = users_traceback(error)
        if message and not isinstance(error, UserError):
            raise UserError(message) from error
        raise


def users_traceback(error: BaseException) -> str | None:
    """The lines of the user's own files that led to an error. None if there are none."""
    paths = {str(path) for plugin in loaded_plugins() for path in plugin.paths}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    if not frames:
        return None
    lines = "".join([*traceback.format_list(frames), *traceback.format_exception_only(error)])
    return f"Your code raised an error in {frames[-1].filename}, line {frames[-1].lineno}:\n{lines.rstrip()}"


def _replace_active(plugins: Sequence[Plugin]) -> None:
    names = {part.module for part in registry.imported_by_user()}
    users_modules = {name: sys.modules[name] for name in names if name in sys.modules}
    _deactivate()
    try:
        for plugin in plugins:
            _add(plugin)
        fingerprints(loaded_plugins())
    except BaseException:
        _deactivate()
        raise
    finally:
        sys.modules.update(users_modules)  # so that the user can reload them


def _deactivate() -> None:
    while _process.active:
        _process.active.pop().leave()
    registry.use([])


def _add(plugin: Plugin) -> None:
    """A patch that is in force is not applied a second time."""
    in_force = [patch for patch in _process.patches if patch.plugin == plugin and not patch.has_changed_reads]
    earlier = active_imports()
    added = in_force[0] if in_force else Import(plugin)
    _process.active.append(added)
    added.enter()
    if in_force:
        return
    try:
        added.run(earlier)
    except (Exception, SystemExit) as error:
        if isinstance(error, UserError) and ", line " in str(error):
            raise
        raise UserError(users_traceback(error) or f"{plugin.path}: {error}") from error
    finally:
        if added.is_patch:
            _process.patches.append(added)


def _read(path: Path) -> Plugin:
    for patch in _process.patches:
        if patch.plugin.path == path and not patch.plugin.is_edited:
            return patch.plugin
    return Plugin.read(path)


def _existing_files(paths: Paths) -> list[Path]:
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    return list(dict.fromkeys(map(_existing, names)))


def _existing(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else f"does not exist (looked for {path})"
        raise UserError(f"The plugin {name} {problem}. Name a Python file, such as mine.py.")
    if path.suffix != ".py":
        raise UserError(f"The plugin {name} is not a Python file. Save the code in a file that ends in .py.")
    return path
