"""One copy of attnlab's source per command. Modules are imported from it, so a later edit cannot mix with it."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import TypeVar

from attnlab.errors import UserError
from attnlab.source import rebinding
from attnlab.source.fingerprint import fingerprint
from attnlab.source.remembered import remembered

PACKAGE = Path(__file__).resolve().parent.parent
# The code that decides results. The config files count because they hold the defaults, which run ids leave out.
DECIDING = (
    *("data", "metrics", "model", "kernels", "decoding", "tasks", "training", "parts"),
    *("config/model.py", "config/data.py", "config/schema.py"),
)
FINGERPRINTING = {name: (PACKAGE / name).read_bytes() for name in ("source/fingerprint.py", "files.py")}

Value = TypeVar("Value")

_sources: dict[str, bytes] = {}
_imported: dict[str, bytes] = {}
_forgetters: list[Callable[[], None]] = []


def sources() -> dict[str, bytes]:
    """The content of each deciding file, by a name such as "model/attention.py"."""
    if not _sources:
        use_snapshot(_read())
    return _sources


def once_per_snapshot(function: Callable[..., Value]) -> Callable[..., Value]:
    """A cache for what follows from the source. Every cell of a sweep asks for it, and no caller may change it."""
    cached = cache(function)
    _forgetters.append(cached.cache_clear)
    return cached


@once_per_snapshot
def code_files(parts: tuple[str, ...] = DECIDING) -> dict[str, str]:
    """The fingerprint of each file in these folders, such as {"model/attention.py": "1f0c..."}."""
    return {name: value for name, value in _fingerprints().items() if is_in(name, parts)}


@once_per_snapshot
def _fingerprints() -> dict[str, str]:
    def find() -> str:
        return json.dumps({name: fingerprint(content, PACKAGE / name) for name, content in sources().items()})

    return dict(json.loads(remembered("fingerprints", sources() | FINGERPRINTING, find)))


def take_snapshot() -> None:
    """Called when a command starts. In a notebook, a file may have been edited since Python imported it."""
    now = _read()
    for name, content in _imported.items():
        path = PACKAGE / name
        if content != now.get(name) and fingerprint(content, path) != fingerprint(now.get(name, b""), path):
            raise edited_since_import(path)
    use_snapshot(now)


def use_snapshot(contents: dict[str, bytes]) -> None:
    """`sources` gives the same object for as long as the contents are equal."""
    global _sources
    if contents != _sources:
        _sources = contents
        for forget in _forgetters:
            forget()


def module_name(file: str) -> str:
    """Of a file such as "model/attention.py"."""
    return "attnlab." + file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def edited_since_import(path: Path) -> UserError:
    return UserError(
        f"{path} was edited after Python loaded it, so the old code would run. "
        "Please restart Python (in a notebook, restart the kernel) and repeat the command."
    )


class FrozenLoader(SourceFileLoader):
    """Runs the given content, whatever the file or its cached bytecode holds by now."""

    def __init__(self, module: str, path: Path, content: bytes) -> None:
        super().__init__(module, str(path))
        self.content = content

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self.content, self.path, "exec", dont_inherit=True)


class _WatchingLoader(FrozenLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _imported[Path(self.path).relative_to(PACKAGE).as_posix()] = self.content
        rebinding.watch(module)


class _Finder:
    def find_spec(self, module: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        stem = module.removeprefix("attnlab.").replace(".", "/")
        if not module.startswith("attnlab.") or not (is_in(stem, DECIDING) or f"{stem}.py" in DECIDING):
            return None
        spec = PathFinder.find_spec(module, path)
        for name in (f"{stem}.py", f"{stem}/__init__.py"):
            if spec and name in sources():
                spec.loader = _WatchingLoader(module, PACKAGE / name, sources()[name])
        return spec


def import_from_snapshot() -> None:
    sys.meta_path.insert(0, _Finder())


def _read() -> dict[str, bytes]:
    patterns = (part if part.endswith(".py") else f"{part}/**/[!.]*.py" for part in DECIDING)
    names = (path.relative_to(PACKAGE).as_posix() for pattern in patterns for path in PACKAGE.glob(pattern))
    # Editors keep copies in hidden folders, such as Jupyter's .ipynb_checkpoints.
    return {name: (PACKAGE / name).read_bytes() for name in sorted(names) if "/." not in name}


def is_in(name: str, parts: tuple[str, ...]) -> bool:
    return any(name == part or name.startswith(f"{part}/") for part in parts)
