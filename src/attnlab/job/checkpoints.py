"""The train state on disk: two files, written in turn, each with its SHA-256 in front."""

import hashlib
import logging
from pathlib import Path
from typing import Any, BinaryIO

import torch

from attnlab.files import replacing

log = logging.getLogger("attnlab")
HASH_BYTES = 32


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.paths = [folder / "state-0.pt", folder / "state-1.pt"]
        self.saves = 0

    @property
    def exist(self) -> bool:
        return any(path.exists() for path in self.paths)

    def are_all_damaged(self) -> bool:
        return self.exist and not any(_is_whole(path) for path in self.paths if path.exists())

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.paths[self.saves % 2]) as file:
            file.seek(HASH_BYTES)
            hashed: Any = _HashedFile(file)
            torch.save({"saves": self.saves + 1, "trainer": state}, hashed)
            hashed.flush()
            file.seek(0)
            file.write(hashed.hash.digest())
        self.saves += 1

    def load(self) -> dict[str, Any] | None:
        """The later of the two that is whole."""
        whole = []
        for path in filter(Path.exists, self.paths):
            if _is_whole(path):
                whole.append(path)
            else:
                log.warning(f"{path} is damaged, and is not used.")
        if not whole:
            return None
        latest = _read(max(whole, key=lambda path: _read(path, "meta")["saves"]), "cpu")
        self.saves = latest["saves"]
        return dict(latest["trainer"])

    def discard(self) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)


class _HashedFile:
    """Hashes what is written, so that the state never has a second copy in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.hash = file, hashlib.sha256()
        self.error: OSError | None = None

    def write(self, content: bytes) -> int:
        self.hash.update(content)
        try:
            self.file.write(content)
        except OSError as error:  # raised later, as torch would turn it into a RuntimeError without the cause
            self.error = self.error or error
        return len(content)

    def flush(self) -> None:
        if self.error:
            raise self.error


def _is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(HASH_BYTES) == hashlib.file_digest(file, "sha256").digest()


def _read(path: Path, device: str) -> dict[str, Any]:
    """On the device `meta`, tensors take no memory."""
    with path.open("rb") as file:
        file.seek(HASH_BYTES)
        return dict(torch.load(file, map_location=device, weights_only=True))
