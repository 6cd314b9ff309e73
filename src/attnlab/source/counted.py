"""Which of attnlab's own files count in a run's id."""

from functools import cache

from attnlab.source.snapshot import PACKAGE, code_files, is_in, module_name, once_per_snapshot, sources
from attnlab.source.user_code import SourceFile, imported_names

MAKING_TEXT = (  # the text is hashed itself
    *("data/readers", "data/sources"),
    *("data/cleaning.py", "data/repeats.py", "data/leakage.py"),
)
ONLY_LOOKING = ("training/self_check", "training/cards.py")  # they may refuse a run, not change it


def counts_always(name: str) -> bool:
    return not is_in(name, ("parts", *MAKING_TEXT, *ONLY_LOOKING))


@once_per_snapshot
def core_files() -> dict[str, str]:
    """The fingerprints of the files that count in every run."""
    core = {name: value for name, value in code_files().items() if counts_always(name)}
    importing = [_own_file(name) for name in core if b"parts" in sources()[name]]
    return core | part_files((), tuple(importing))


@once_per_snapshot
def part_files(used: tuple[str, ...], importing: tuple[SourceFile, ...]) -> dict[str, str]:
    """Of parts/, the files that are `used` or that `importing` import, with the helper files that those import."""
    imported = [name for file in importing for name in _imported_files(file)]
    names = [name for name in (*used, *imported) if is_in(name, ("parts",))]
    for name in names:  # the list grows while it is read
        if is_in(name, ("parts",)):
            helpers = [helper for helper in _imported_files(_own_file(name)) if not counts_always(helper)]
            names += [helper for helper in helpers if helper not in names]
    return code_files(tuple(names))


def is_current(recorded: dict[str, str]) -> bool:
    """Whether a run with these fingerprints was made with attnlab's code as it is now."""
    return core_files().items() <= recorded.items() <= code_files().items()


def _own_file(name: str) -> SourceFile:
    return SourceFile(module_name(name), f"attnlab/{name}", PACKAGE / name, sources()[name])


def _imported_files(file: SourceFile) -> list[str]:
    names = [module.removeprefix("attnlab.").replace(".", "/") for module in _imported_modules(file)]
    candidates = [f"{name}{ending}" for name in names for ending in (".py", "/__init__.py")]
    return [name for name in candidates if name in sources()]


@cache
def _imported_modules(file: SourceFile) -> set[str]:
    """Those of attnlab, with the packages above them."""
    paths = [name.split(".") for name in imported_names(file) if name.startswith("attnlab.")]
    return {".".join(path[:end]) for path in paths for end in range(2, len(path) + 1)}
