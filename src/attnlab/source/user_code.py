"""A user's file together with the user's other modules that it imports."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from attnlab.source.fingerprint import fingerprint, parse
from attnlab.source.snapshot import PACKAGE

LIBRARIES = ("torch", "numpy")
SETTERS = ("set_default_dtype", "set_default_device", "set_float32_matmul_precision", "set_flush_denormal")
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class SourceFile:
    module: str  # its name in `sys.modules`
    name: str  # in records, and within a run's `code/` folder
    path: Path
    content: bytes

    @classmethod
    def of_module(cls, module: str, path: Path) -> "SourceFile":
        name = module.replace(".", "/") + ("/__init__.py" if path.name == "__init__.py" else ".py")
        return cls(module, name, path.resolve(), path.read_bytes())

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.content, self.path)

    @property
    def is_edited(self) -> bool:
        return not self.path.is_file() or self.path.read_bytes() != self.content


def is_users(path: Path) -> bool:
    """False for Python itself, attnlab and installed packages."""
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(STANDARD_LIBRARY)
    return not is_installed and not path.resolve().is_relative_to(PACKAGE.resolve())


def with_imports(files: Iterable[SourceFile]) -> tuple[SourceFile, ...]:
    """These files, then all of the user's that they import, directly or not, even inside a function."""
    found = list(files)
    roots = [found[0].path.parent, *map(Path, sys.path)]
    for file in found:  # the list grows while it is read
        for name in imported_names(file):
            for module, path in _locate(name, roots).items():
                if all(path.resolve() != each.path for each in found):
                    found.append(SourceFile.of_module(module, path))
    return tuple(found)


def changes_a_library(file: SourceFile, libraries: tuple[str, ...] = LIBRARIES) -> bool:
    """Whether it assigns to a name in torch or NumPy, or calls one of their setters."""
    imported: set[str] = set()
    targets: list[ast.expr] = []
    for node in ast.walk(parse(file.content, file.path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).startswith(libraries):
                    imported.add(alias.asname or alias.name.partition(".")[0])
        elif isinstance(node, ast.Attribute) and (isinstance(node.ctx, ast.Store) or node.attr in SETTERS):
            targets.append(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "setattr":
            targets += node.args[:1]
    names = [name for name in map(ast.unparse, targets) if re.fullmatch(r"[\w.]+", name)]
    return any(name.partition(".")[0] in imported for name in names)


def may_patch(file: SourceFile) -> bool:
    """Judged by its text, without running it."""
    return changes_a_library(file, (*LIBRARIES, "attnlab"))


@cache
def quoted_words(file: SourceFile) -> set[str]:
    """The words in its strings that have no blanks, such as "attention+ffn". A docstring or a message has blanks."""
    constants = [node.value for node in ast.walk(parse(file.content, file.path)) if isinstance(node, ast.Constant)]
    texts = [value for value in constants if isinstance(value, str) and " " not in value]
    return {word for text in texts for word in re.findall(r"\w+", text)}


def imported_names(file: SourceFile) -> Iterator[str]:
    for node in ast.walk(parse(file.content, file.path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = file.name.split("/")[: -node.level] if node.level else []
            yield from (".".join(filter(None, [*package, node.module, alias.name])) for alias in node.names)


def _locate(name: str, roots: list[Path]) -> dict[str, Path]:
    """The user's files that importing `name` runs: its packages, and the module itself."""
    parts = name.split(".")
    loaded = getattr(sys.modules.get(parts[0]), "__file__", None)
    if parts[0] in (*sys.stdlib_module_names, "attnlab") or (loaded and not is_users(Path(loaded))):
        return {}
    if loaded:  # a package that is installed in editable mode need not be on `sys.path`
        folder = Path(loaded).parent
        roots = [*roots, folder.parent if Path(loaded).name == "__init__.py" else folder]
    for root in roots:
        stems = {".".join(parts[:end]): root.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)}
        found = {}
        for module, stem in stems.items():
            for path in (Path(f"{stem}.py"), stem / "__init__.py"):
                if path.is_file():
                    found[module] = path
        if found:
            return {module: path for module, path in found.items() if is_users(path)}
    return {}
