"""One plugin: its frozen files, and what running them has left in this process. plugins.py chooses the active ones."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from attnlab import registry
from attnlab.files import digest
from attnlab.registry import Part
from attnlab.source import rebinding
from attnlab.source.behaviour import behaviour
from attnlab.source.reads import Reads, current_value
from attnlab.source.user_code import SourceFile, changes_a_library, is_users, with_imports
from attnlab.source.watching import PluginLoader, start_watching


@dataclass(frozen=True)
class Plugin:
    """Frozen when a command starts, so an edit during a sweep changes none of its runs."""

    files: tuple[SourceFile, ...]  # the plugin itself, then the user's modules that it imports
    counts_always: bool = field(default=False, compare=False)  # it registers nothing, or it patches
    read_at_import: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, path: Path) -> "Plugin":
        """The module has the file's name, so that other files can import it, unless that would hide another module."""
        module = path.stem if _is_free(path) else f"_plugin_{digest(str(path), 8)}"
        return cls(with_imports([SourceFile(module, path.name, path, path.read_bytes())]))

    @property
    def name(self) -> str:
        return self.files[0].name

    @property
    def path(self) -> Path:
        return self.files[0].path

    @property
    def paths(self) -> set[Path]:
        return {file.path for file in self.files}

    @property
    def is_edited(self) -> bool:
        return any(file.is_edited for file in self.files)


class ScriptEnds(BaseException):
    """A script that registers parts has reached its first attnlab command. Only what came before is the plugin."""


@dataclass(eq=False)
class Import:
    """Its parts and modules can be put aside and brought back. A patch cannot: it lasts as long as the process."""

    plugin: Plugin
    reads: dict[Path, Reads] = field(default_factory=dict)  # by file
    parts: list[Part] = field(default_factory=list)
    behaviours: dict[str, Any] = field(default_factory=dict)  # of each part, before anything has used it
    modules: dict[str, ModuleType] = field(default_factory=dict)
    is_patch: bool = False  # it changed attnlab or a library
    rebound: set[rebinding.Change] = field(default_factory=set)
    has_added_folder: bool = False

    @property
    def found(self) -> dict[str, str]:
        """All that its code has read so far."""
        return {name: value for reads in self.reads.values() for name, value in reads.found.items()}

    @property
    def has_changed_reads(self) -> bool:
        return any(reads.has_changed for reads in self.reads.values())

    def enter(self) -> None:
        """Let `import` find its files, and a config its parts."""
        sys.meta_path.insert(0, self)
        folder = str(self.plugin.path.parent)
        self.has_added_folder = folder not in sys.path
        if self.has_added_folder:  # for imports that the source does not spell out
            sys.path.append(folder)
        sys.modules.update(self.modules)
        files = {part.file for part in self.parts}
        registry.use([*(part for part in registry.users_parts() if part.file not in files), *self.parts])

    def leave(self) -> None:
        sys.meta_path.remove(self)
        if self.has_added_folder:
            with suppress(ValueError):
                sys.path.remove(str(self.plugin.path.parent))
        for file in self.plugin.files:
            sys.modules.pop(file.module, None)

    def find_spec(self, module: str, path: object, target: object = None) -> ModuleSpec | None:
        if target is not None:  # a reload reads the disk
            return None
        for file in self.plugin.files:
            if file.module == module:
                return spec_from_file_location(module, file.path, loader=PluginLoader(file, self.reads[file.path]))
        return None

    def run(self, earlier: list["Import"]) -> None:
        """Import the plugin, and note what only running can tell. It shares helper files with the `earlier` ones."""
        start_watching()
        shared = {path: reads for other in earlier for path, reads in other.reads.items()}
        for file in self.plugin.files:
            self.reads[file.path] = shared.get(file.path) or Reads(self.plugin.path.parent)
            if file.path not in shared:
                sys.modules.pop(file.module, None)  # the user may have imported an older version
        modules_before = set(sys.modules)
        parts_before = registry.users_parts()
        changes_before = {change: change.value for change in rebinding.changes()}
        try:
            with registry.loading_plugin(), suppress(ScriptEnds):
                import_module(self.plugin.files[0].module)
        finally:
            self._note_patches(changes_before)
        registering = {part.file for part in registry.users_parts() if part not in parts_before}
        files = self._all_files(sys.modules.keys() - modules_before, registering)
        for file in files:
            self.reads.setdefault(file.path, Reads(self.plugin.path.parent))
        self.modules = {file.module: sys.modules[file.module] for file in files if file.module in sys.modules}
        self.parts = [part for part in registry.users_parts() if part.file in self.reads]
        imported = {str(part) for part in registry.imported_by_user()}
        self.behaviours = {str(part): behaviour(part.definition) for part in self.parts if str(part) in imported}
        self.is_patch = self.is_patch or any(map(changes_a_library, files))
        self._settle_variables()
        self.plugin = Plugin(files, self.is_patch or not self.parts, self.found)

    def _note_patches(self, before: dict[rebinding.Change, Any]) -> None:
        for change in rebinding.changes() - before.keys():
            rebinding.spread(change)
        self.rebound = rebinding.changes() - before.keys()
        self.is_patch = bool(self.rebound) or any(change.value is not value for change, value in before.items())

    def _all_files(self, new_modules: set[str], registering: set[Path]) -> tuple[SourceFile, ...]:
        """With those whose import the source does not spell out."""
        files = {file.path: file for file in self.plugin.files}
        # Importing multiprocessing, as torch does, gives the running script the second name `__mp_main__`.
        for name in sorted(new_modules - {"__mp_main__"}):
            path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if path.suffix != ".py" or not path.is_file():
                continue
            registers = path.resolve() in registering
            if not registers and not is_users(path):
                continue
            file = SourceFile.of_module(name, path)
            # Not every new module is the user's: importing torch makes some in a temporary folder.
            if registers or file.path == self.plugin.path.parent / file.name:
                files.setdefault(file.path, file)
        return with_imports(files.values())

    def _settle_variables(self) -> None:
        """After `os.environ.setdefault`, the value that counts is the one that was set."""
        for reads in self.reads.values():
            for name in reads.found:
                if name.startswith("variable "):
                    reads.found[name] = current_value(name, reads.folder)


def _is_free(path: Path) -> bool:
    """Whether the file's name can be that of its module."""
    name = path.stem
    if not name.isidentifier() or name in sys.stdlib_module_names:
        return False
    if name in sys.modules:
        other = getattr(sys.modules[name], "__file__", "built in")
    else:
        other = getattr(PathFinder.find_spec(name), "origin", None)
    return not other or Path(other).resolve() == path
