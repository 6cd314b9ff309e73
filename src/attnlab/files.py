"""Writing files so that a crash leaves the old content or the new, and telling whether they are whole."""

import errno
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from attnlab.errors import UserError

REPLACE_SECONDS = 3
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, a quota, or a limit on the size of a file


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.writelines(parts)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. The caller holds the lock that guards `path`."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace_file(partial, path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. What was saved before is kept. "
            f"{remedy(error)}, then repeat the command."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def replace_file(source: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either one open, which seldom lasts long."""
    deadline = time.monotonic() + REPLACE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def remedy(error: OSError) -> str:
    """For a failure to write, as the start of a sentence."""
    if isinstance(error, PermissionError):
        return "Close any program that has the file open, or check the folder's permissions"
    if isinstance(error, FileNotFoundError):
        return "Its folder was deleted or moved. Do not move it while attnlab is running"
    return "Free some space or check the folder's permissions"


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False).encode(), b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Copy the whole folder again.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Copy it again, or repeat the command that made it.") from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(content: Any, length: int = 16) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]
