"""Loading the user's files, and unloading them again, so that each command runs exactly the plugins that it names."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

from attnlab import registry
from attnlab.config import schema  # noqa: F401 - it reserves the names of attnlab's own keys
from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.registry import Part
from attnlab.source import rebinding
from attnlab.source.behaviour import behaviour
from attnlab.source.snapshot import FrozenLoader
from attnlab.source.user_code import SourceFile, changes_a_library, is_users, with_imports

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Plugin:
    """Frozen when a command starts, so an edit during a sweep changes none of its runs."""

    files: tuple[SourceFile, ...]  # the plugin itself, then the user's modules that it imports
    counts_always: bool = field(default=False, compare=False)  # it registers nothing, or rebinds a name of attnlab

    @property
    def path(self) -> Path:
        return self.files[0].path

    @property
    def paths(self) -> set[Path]:
        return {file.path for file in self.files}


class _ScriptEnds(BaseException):
    """A script that registers parts has reached its first attnlab command. Only what came before is the plugin."""


_active: list[Plugin] = []
_rebound: set[rebinding.Change] = set()  # by the active plugins
_loading: list[Plugin] = []
_added_folders: set[str] = set()  # to `sys.path`
_lasting: set[Plugin] = set()  # they changed a library, which stays changed for as long as this process lives
_fresh: dict[tuple[str, str], Any] = {}  # the behaviour of each such part just after that run


def load_plugins(paths: Paths) -> tuple[Plugin, ...]:
    """Make these files the active plugins, as they are on disk now. The user's own imports are returned too."""
    named = list(dict.fromkeys(map(_existing, [paths] if isinstance(paths, str | os.PathLike) else paths)))
    stop_if_loading()
    own = [part for part in registry.imported_by_user() if part.file not in named]
    wanted = list(dict.fromkeys([*named, *(_existing(part.file) for part in own)]))
    if wanted != [each.path for each in _active] or any(file.is_edited for each in _active for file in each.files):
        activate(())  # first, so that no module of an earlier plugin is taken for one of these
        activate([_read(path) for path in wanted])
    for part in own:
        if behaviour(part.definition) != _fresh.get((part.key, part.name)):
            raise UserError(
                f"{part} in this Python session is not what {part.file} defines: a file or a global variable has "
                "changed since it was imported. Please restart Python, or name the file with plugins=FILE instead of "
                "importing it. Register parts at the top level of the file, and use options for values that vary."
            )
    return loaded_plugins()


def loaded_plugins() -> tuple[Plugin, ...]:
    return tuple(_active)


def counting(used: Iterable[Part]) -> tuple[Plugin, ...]:
    """The loaded plugins that can affect a result for which these parts are used."""
    files = {part.file for part in used}
    return tuple(each for each in loaded_plugins() if each.counts_always or each.paths & files)


def activate(plugins: Sequence[Plugin]) -> None:
    """Unload the active plugins and run these instead, unless they are the same."""
    stop_if_loading()
    wanted = list(plugins)
    if wanted == _active:
        return
    users_modules = {p.module: sys.modules[p.module] for p in registry.imported_by_user() if p.module in sys.modules}
    _unload(_active)
    _unload(wanted)
    try:
        for plugin in wanted:
            _active.append(plugin)
            _active[-1] = _run(plugin)
        fingerprints(_active)
        named = {(part.key, part.name) for part in registry.imported_by_user()}
        parts = (part for part in registry.every_part() if (part.key, part.name) in named)
        _fresh.update({(part.key, part.name): behaviour(part.definition) for part in parts})
    except BaseException:
        _unload(_active)
        raise
    finally:
        sys.modules.update(users_modules)  # so that the user can reload them


@contextmanager
def only(plugins: Sequence[Plugin]) -> Iterator[None]:
    """A run is trained without the plugins that do not count in its id."""
    before = list(_active)
    activate(plugins)
    try:
        yield
    finally:
        activate(before)


def stop_if_loading() -> None:
    if _loading:
        raise _ScriptEnds


def refuse_other_patches() -> None:
    """A script or a notebook can patch attnlab differently from one call to the next, which no id could tell."""
    for plugin in _lasting - set(_active):
        raise UserError(f"{plugin.path} has changed a library in this Python session. Please restart Python.")
    if names := sorted(map(str, rebinding.changes() - _rebound)):
        raise UserError(
            f"{names[0]} was replaced by code outside attnlab, and the run id could not record that change. "
            "Move that code into a file of its own, name the file with plugins=FILE, and restart Python."
        )


def fingerprints(plugins: Iterable[Plugin]) -> dict[str, str]:
    """By file name."""
    files: dict[str, SourceFile] = {}
    for file in (file for plugin in plugins for file in plugin.files):
        if (other := files.setdefault(file.name, file)).path != file.path:
            raise UserError(f"{other.path} and {file.path} have the same name. Rename one of them.")
    return {name: file.fingerprint for name, file in sorted(files.items())}


@contextmanager
def explained() -> Iterator[None]:
    """An error that passed through a plugin becomes a message with the user's own lines."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, UserError) and (message := users_traceback(error)):
            raise UserError(message) from error
        raise


def users_traceback(error: BaseException) -> str | None:
    """The lines of the user's own files that led to an error. None if there are none."""
    paths = {str(path) for plugin in loaded_plugins() for path in plugin.paths}
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in paths]
    if not frames:
        return None
    lines = "".join([*traceback.format_list(frames), *traceback.format_exception_only(error)])
    return f"Your code raised an error in {frames[-1].filename}, line {frames[-1].lineno}:\n{lines.rstrip()}"


class _Finder:
    def find_spec(self, module: str, path: object, target: object = None) -> ModuleSpec | None:
        files = (file for plugin in _active for file in plugin.files if target is None)  # a reload reads the disk
        for file in (each for each in files if each.module == module):
            return spec_from_file_location(module, file.path, loader=FrozenLoader(module, file.path, file.content))
        return None


sys.meta_path.insert(0, _Finder())


def _existing(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else f"does not exist (looked for {path})"
        raise UserError(f"The plugin {name} {problem}. Name a Python file, such as mine.py.")
    if path.suffix != ".py":
        raise UserError(f"The plugin {name} is not a Python file. Save the code in a file that ends in .py.")
    return path


def _read(path: Path) -> Plugin:
    """The module has the file's name, so that other files can import it, unless that would hide another module."""
    loaded, spec = sys.modules.get(path.stem), PathFinder.find_spec(path.stem)
    other = getattr(loaded, "__file__", "built in") if loaded else spec and spec.origin
    is_taken = path.stem in sys.stdlib_module_names or (other and Path(other).resolve() != path)
    module = f"_plugin_{digest(str(path), 8)}" if is_taken or not path.stem.isidentifier() else path.stem
    return Plugin(with_imports([SourceFile(module, path.name, path, path.read_bytes())]))


def _run(plugin: Plugin) -> Plugin:
    """Import it, and return it with what only running can tell: further files, and whether it always counts."""
    modules, parts, changes = set(sys.modules), set(registry.every_part()), rebinding.changes()
    values = {change: change.value for change in changes}
    if str(plugin.path.parent) not in sys.path:  # for imports that the source does not spell out
        sys.path.append(str(plugin.path.parent))
        _added_folders.add(str(plugin.path.parent))
    _loading.append(plugin)
    try:
        with registry.loading_plugin():
            import_module(plugin.files[0].module)
    except _ScriptEnds:
        pass
    except (Exception, SystemExit) as error:
        if isinstance(error, UserError) and ", line " in str(error):
            raise
        raise UserError(users_traceback(error) or f"{plugin.path}: {error}") from error
    finally:
        _loading.pop()
        for change in rebinding.changes() - changes:
            rebinding.spread(change)
        rebound = rebinding.changes() - changes
        _rebound.update(rebound)
    registering = {part.file for part in registry.every_part() if part not in parts}
    files = {file.path: file for file in plugin.files}
    # Importing multiprocessing, as torch does, gives the running script the second name `__mp_main__`.
    for name in sorted(sys.modules.keys() - modules - {"__mp_main__"}):
        path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
        if path.suffix == ".py" and path.is_file():
            # Not every new module is the user's: importing torch makes some in a temporary folder.
            file = SourceFile.of_module(name, path) if is_users(path) or path.resolve() in registering else None
            if file and (file.path == plugin.path.parent / file.name or file.path in registering):
                files.setdefault(file.path, file)
    registers = any(part.file in files for part in registry.every_part())
    whole = with_imports(files.values())
    is_lasting = any(map(changes_a_library, whole))
    _lasting.update([Plugin(whole)] * is_lasting)
    patches = rebound or any(change.value is not value for change, value in values.items())
    return Plugin(whole, counts_always=bool(patches) or is_lasting or not registers)


def _unload(plugins: Sequence[Plugin]) -> None:
    """Also forgets these files where the user imported them, since Python would not read them again."""
    for file in [file for plugin in plugins for file in plugin.files]:
        sys.modules.pop(file.module, None)
        registry.use([part for part in registry.users_parts() if part.file != file.path])
    while _rebound:
        if (change := _rebound.pop()) in rebinding.changes():
            rebinding.undo(change)
    for folder in {str(plugin.path.parent) for plugin in _active} & _added_folders & set(sys.path):
        sys.path.remove(folder)
    _active.clear()
