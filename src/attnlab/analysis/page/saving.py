"""Writing a results folder without harming any file that someone else put there."""

import hashlib
from contextlib import suppress
from pathlib import Path

from attnlab.errors import UserError
from attnlab.files import checksum, read_json, write_json

WRITTEN = ".aggregated.json"  # the SHA-256 of each file that the aggregator wrote


def save(files: dict[str, bytes], out: Path) -> None:
    """Write `files`, and remove our own earlier ones that are now out of date, lest an old plot reach a report."""
    before = _written(out)
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    ours = {name.lower() for name in before}  # some file systems ignore case
    for name in files:
        if name.lower() not in ours and (out / name).exists() and checksum(out / name) != sums[name]:
            raise UserError(
                f"{out / name} is in the way. The aggregator did not write it, so it will not overwrite it. "
                "Move it, or name another folder with --out. Nothing was changed."
            )
    out.mkdir(parents=True, exist_ok=True)
    for name in before.keys() - files.keys():
        path = out / name
        if path.is_file() and path.resolve().is_relative_to(out.resolve()) and checksum(path) == before[name]:
            path.unlink()
            with suppress(OSError):  # the folder still holds something
                path.parent.rmdir()
    write_json(out / WRITTEN, dict(sorted(sums.items())))  # first, so that an interrupted save can be repeated
    for name, content in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)


def _written(out: Path) -> dict[str, str]:
    try:
        return dict(read_json(out / WRITTEN)) if (out / WRITTEN).exists() else {}
    except (UserError, TypeError, ValueError) as error:
        raise UserError(
            f"{out / WRITTEN} is damaged, so the aggregator cannot tell its own files from yours. "
            f"Move {out} aside, or name another folder with --out."
        ) from error
