"""Facts about attnlab's source that are slow to find. Each is kept in a file until the source changes."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from attnlab.files import digest

FOLDER = Path(__file__).resolve().parent.parent / "__pycache__"


def remembered(name: str, contents: dict[str, bytes], find: Callable[[], str]) -> str:
    """The text that `find` gives. `contents` are all the files that it depends on."""
    checksums = {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}
    version = digest([str(FOLDER), checksums])
    for path in _cache_files(name):
        with suppress(OSError, ValueError):  # a missing or damaged file is made again
            seal, _, text = path.read_text(encoding="utf-8").partition(" ")
            if seal == digest([version, text]):
                return text
    text = find()
    _store(name, f"{digest([version, text])} {text}")
    return text


def _cache_files(name: str) -> list[Path]:
    """Beside Python's own bytecode, and trusted as that is. The second is for a read-only installation."""
    users_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [FOLDER / f"{name}.txt", Path(users_cache, "attnlab", f"{name}-{digest(str(FOLDER))}.txt")]


def _store(name: str, text: str) -> None:
    for path in _cache_files(name):
        partial = path.with_suffix(f".{os.urandom(4).hex()}")  # other processes may be writing the same file
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
            return
