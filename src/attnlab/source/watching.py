"""Noticing the files and environment variables that a plugin's code reads, also through a library."""

import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any

import safetensors

from attnlab.source.reads import Reads
from attnlab.source.snapshot import FrozenLoader
from attnlab.source.user_code import SourceFile, is_users, quoted_words

WRITING_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
IMPORT_SYSTEM = ("importlib._bootstrap", "importlib.metadata", "zipimport")
# These modules read for their own purposes, such as a traceback or a compiler's cache.
HOUSEKEEPING = ("attnlab.", "linecache", "inspect", "tempfile", "torch._dynamo", "torch._inductor", "triton")
ENVIRONMENT_MODULES = ("os", "collections.abc", "_collections_abc", "string")
# They say where and how a process was started, and differ between the processes of one command.
LAUNCH_VARIABLES = (
    *("_", "PWD", "OLDPWD", "SHLVL", "PYTHONPATH", "PYTHONIOENCODING", "RAYON_NUM_THREADS", "CUDA_VISIBLE_DEVICES"),
    *("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID"),
)
# Python has no audit event for these questions about a path.
PATH_TESTS = {os.path: ("exists", "lexists", "isfile", "isdir"), Path: ("exists", "is_file", "is_dir")}


class PluginLoader(FrozenLoader):
    """Each frame of the module's code leads here, through `__loader__`."""

    def __init__(self, file: SourceFile, reads: Reads) -> None:
        super().__init__(file.module, file.path, file.content)
        self.file = file
        self.reads = reads


@cache
def start_watching() -> None:
    """Once per process, and only in a process that loads a plugin."""
    sys.addaudithook(_on_event)
    os.environ.__class__ = _WatchedEnvironment
    for owner, names in PATH_TESTS.items():
        for name in names:
            setattr(owner, name, _watched("path", getattr(owner, name)))
    opener = _watched("file", safetensors.safe_open)  # it opens its file in compiled code, which raises no event
    for name in ("safetensors", "safetensors.torch", "safetensors.numpy"):
        if name in sys.modules:
            vars(sys.modules[name])["safe_open"] = opener


class _WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        """`get`, `in` and `os.getenv` all come here. A variable that a library asks for is the library's matter."""
        loader = _asking_plugin(sys._getframe().f_back)
        if loader and name not in LAUNCH_VARIABLES:
            loader.reads.note_variable(name)
        return super().__getitem__(name)

    def __iter__(self) -> Any:
        """Code that goes through all variables may look for one that is not set. Its text then has the name's start."""
        loader = _asking_plugin(sys._getframe().f_back)
        if loader:
            for word in quoted_words(loader.file):
                if word.isupper() and not any(name.startswith(word) for name in LAUNCH_VARIABLES):
                    loader.reads.note_variable(f"{word}*")
        return super().__iter__()


def _asking_plugin(frame: FrameType | None) -> PluginLoader | None:
    while frame and (_module(frame) in ENVIRONMENT_MODULES or frame.f_code.co_name == "expandvars"):
        frame = frame.f_back
    return _plugin_of(frame) if frame else None


def _watched(kind: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function takes a path first."""

    @wraps(function, updated=())
    def watched(*arguments: Any, **options: Any) -> Any:
        _note(kind, next(iter([*arguments, *options.values()]), None), sys._getframe().f_back)
        return function(*arguments, **options)

    return watched


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        _note("written" if flags & WRITING_FLAGS else "file", path, sys._getframe().f_back)
    elif event in ("os.listdir", "os.scandir"):
        _note("folder", arguments[0] or ".", sys._getframe().f_back)
    elif event == "sqlite3.connect":
        _note("file", arguments[0], sys._getframe().f_back)
    elif event == "os.mkdir":
        _note("written", arguments[0], sys._getframe().f_back)
    elif event == "os.rename":
        _note("written", arguments[1], sys._getframe().f_back)


def _note(kind: str, target: Any, frame: FrameType | None) -> None:
    reads = _responsible(frame)
    if reads is None or not isinstance(target, str | bytes | os.PathLike):  # it may be the number of an open file
        return
    path = Path(os.fsdecode(target))
    if path.as_posix().startswith(SYSTEM_FOLDERS) or not is_users(path):
        return
    if kind != "written":
        reads.note_path(kind, path)
    elif not path.is_dir():  # `mkdir` with `exist_ok` makes nothing
        reads.note_writing(path)


def _responsible(frame: FrameType | None) -> Reads | None:
    """Of the nearest plugin code among the callers, unless the read is not done for that code."""
    if frame and _module(frame).startswith(IMPORT_SYSTEM):
        return None
    while frame:
        loader = _plugin_of(frame)
        if loader:
            return loader.reads
        if _module(frame).startswith(HOUSEKEEPING):
            return None
        if frame.f_code.co_name == "<module>" and not is_users(Path(frame.f_code.co_filename)):
            return None  # a library is being imported
        frame = frame.f_back
    return None


def _plugin_of(frame: FrameType) -> PluginLoader | None:
    loader = frame.f_globals.get("__loader__")
    return loader if isinstance(loader, PluginLoader) else None


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
