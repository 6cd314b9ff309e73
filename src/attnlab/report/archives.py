"""The data of a hand-in. Each copy is read back, and must give the text that the runs recorded."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from attnlab.analysis.compare.pooling import grouped
from attnlab.config.build import build
from attnlab.config.schema import RunConfig
from attnlab.data.corpus import stage_corpus
from attnlab.data.sources.copies import pack_copy
from attnlab.data.sources.locate import folder_names
from attnlab.errors import UserError
from attnlab.runs.stored_run import StoredRun


@dataclass(frozen=True)
class Packed:
    corpus: str
    files: dict[
        str, str
    ]  # by name in the folder, the place from which the commands read it; none for a built-in corpus
    licence: str = ""
    problem: str = ""


def pack_data(runs: list[StoredRun], folder: Path) -> list[Packed]:
    """Once for each text that the runs read."""
    found: list[Packed] = []
    copied: dict[Path, Path] = {}
    for run, *_ in grouped(runs, lambda run: (run.corpus, *sorted(run.data["fingerprints"].items()))):
        try:
            files = {} if run.config.get("corpus.kind") == "builtin" else _pack(run, folder, copied)
            found.append(Packed(run.corpus, files, run.config.get("corpus.licence") or ""))
        except UserError as error:
            found.append(Packed(run.corpus, {}, problem=str(error)))
    return [each for at, each in enumerate(found) if each not in found[:at]]


def _pack(run: StoredRun, folder: Path, copied: dict[Path, Path]) -> dict[str, str]:
    recorded = run.record["config"]
    config = build(RunConfig, {key: recorded[key] for key in ("task", "data", "corpus", "output_dir")})
    folder.mkdir(exist_ok=True)
    if config.corpus.kind == "file":
        paths = {key: path for key in ("path", "target_path") if (path := getattr(config.data, key))}
        copies = {key: _copy(Path(path).expanduser(), folder, copied) for key, path in paths.items()}
        files = {copies[key].name: path for key, path in paths.items()}
        data = replace(config.data, **{key: str(copy) for key, copy in copies.items()})  # type: ignore[arg-type]
    else:
        archive = folder / f"{folder_names(config)[0]}.zip"
        if not archive.exists():  # runs on a subset share it
            pack_copy(config, archive)
        files, data = {archive.name: f"data/{archive.name}"}, replace(config.data, root=str(archive))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        read = stage_corpus(replace(config, data=data, output_dir=scratch)).fingerprints
    if changed := [split for split, value in run.data["fingerprints"].items() if read.get(split) != value]:
        raise UserError(
            f"The data has changed since run {run.id} read it (it differs in: {', '.join(changed)}). "
            "Put the original files back, or train again on the current files."
        )
    return files


def _copy(source: Path, folder: Path, copied: dict[Path, Path]) -> Path:
    """The user's own file or folder, as it is. If two have the same name, the second gets a number in front."""
    name = source.resolve().name
    is_taken = folder / name in copied.values()
    target = copied.setdefault(source.resolve(), folder / (f"{len(copied) + 1}-{name}" if is_taken else name))
    if not source.exists() or folder.resolve().is_relative_to(source.resolve()):
        raise UserError(
            f"{source} is missing, or the hand-in would be written inside it. Put it back, or change --out."
        )
    if not target.exists():
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
    return target
