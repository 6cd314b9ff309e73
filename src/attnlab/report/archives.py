"""The data of a hand-in: only what the runs read. Each copy is read back, and must give the text that they recorded."""

import math
import shutil
import tarfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.records.private_paths import PathHider
from attnlab.config.build import build
from attnlab.config.schema import RunConfig
from attnlab.data.corpus import stage_text
from attnlab.data.readers.archives import is_archive, open_archive
from attnlab.data.readers.files import File, suffix
from attnlab.data.sources.copies import pack_copy
from attnlab.data.sources.locate import folder_names, own_files_read
from attnlab.errors import UserError
from attnlab.files import NO_ROOM, read_json, write_json
from attnlab.runs.records import TOKENIZER, recorded_config
from attnlab.runs.stored_run import StoredRun

TAR_COMPRESSIONS = {".gz": "gz", ".tgz": "gz", ".bz2": "bz2", ".tbz2": "bz2", ".xz": "xz", ".txz": "xz"}


@dataclass(frozen=True)
class Packed:
    corpus: str
    # By name in the folder, the place from which the commands read it. A built-in corpus has none.
    files: dict[str, str] = field(default_factory=dict)
    licence: str = ""
    problem: str = ""


def pack_data(runs: list[StoredRun], folder: Path, hider: PathHider) -> list[Packed]:
    """Once for each text that the runs read. `runs` still have their paths."""
    packer = _Packer(folder, hider)
    found: list[Packed] = []
    largest_first = sorted(runs, key=lambda run: run.config.get("data.limit_train") or math.inf, reverse=True)
    for same in grouped(largest_first, lambda run: (run.corpus, *sorted(run.data["fingerprints"].items()))):
        run = same[0]
        try:
            files = packer.pack(run) | packer.pack_tokenizers(same)
            packed = Packed(run.corpus, files, run.config.get("corpus.licence") or "")
        except UserError as error:
            if getattr(error.__cause__, "errno", None) in NO_ROOM:  # that is no fault of the data
                raise
            packed = Packed(run.corpus, problem=str(error))
        if packed not in found:
            found.append(packed)
    packer.copy_own_files()
    return found


class _Packer:
    """Nothing reaches the folder before it has passed the check. Other text may be private."""

    def __init__(self, folder: Path, hider: PathHider) -> None:
        self.folder = folder
        self.hider = hider
        self.names: dict[Path, str] = {}  # of each file or folder of the user's, in the hand-in
        self.read: dict[Path, set[str]] = defaultdict(set)  # what any run read in it

    def pack(self, run: StoredRun) -> dict[str, str]:
        if run.config.get("corpus.kind") == "builtin":
            return {}
        recorded = recorded_config(run.record)
        config = build(RunConfig, {key: recorded[key] for key in ("task", "data", "corpus", "output_dir")})
        with TemporaryDirectory(dir=self.folder.parent, ignore_cleanup_errors=True) as scratch:
            if config.corpus.kind == "file":
                return self._own_files(run, config, Path(scratch))
            return self._download(run, config, Path(scratch))

    def pack_tokenizers(self, runs: list[StoredRun]) -> dict[str, str]:
        """Those of `data.tokenizer_file`, as the runs kept them."""
        files = {}
        for run in runs:
            typed = run.config.get("data.tokenizer_file")
            if typed:
                name = self._name(Path(typed).expanduser().absolute())
                self.folder.mkdir(exist_ok=True)
                write_json(self.folder / name, read_json(run.folder / TOKENIZER))
                files[name] = self.hider.hide(typed)
        return files

    def copy_own_files(self) -> None:
        for source, name in self.names.items():
            _copy(source, self.folder / name, self.read[source])

    def _download(self, run: StoredRun, config: RunConfig, scratch: Path) -> dict[str, str]:
        name = f"{folder_names(config)[0]}.zip"
        archive = self.folder / name
        if not archive.exists():  # runs on a smaller subset share it
            archive = pack_copy(config, scratch / name, whole=False)
        _check(run, replace(config, data=replace(config.data, root=str(archive))), scratch)
        self.folder.mkdir(exist_ok=True)
        archive.replace(self.folder / name)
        root = self.hider.hide(config.data.root or "data")
        return {name: root if root.endswith(".zip") else f"{root}/{name}"}

    def _own_files(self, run: StoredRun, config: RunConfig, scratch: Path) -> dict[str, str]:
        typed = {key: getattr(config.data, key) for key in ("path", "target_path") if getattr(config.data, key)}
        sources = {key: Path(path).expanduser().absolute() for key, path in typed.items()}
        for source in sources.values():
            if self.folder.is_relative_to(source.resolve()):
                raise UserError(f"The hand-in would be written inside {source}. Name another folder with --out.")
        read = {str(file) for file in own_files_read(_with_paths(config, sources))}
        copies = {key: scratch / key / source.resolve().name for key, source in sources.items()}
        for key, source in sources.items():
            _copy(source, copies[key], read)
        _check(run, _with_paths(config, copies), scratch)
        for source in sources.values():
            self.read[source] |= read
        return {self._name(source): self.hider.hide(typed[key]) for key, source in sources.items()}

    def _name(self, source: Path) -> str:
        """If two have the same name, the second gets a number in front."""
        name = PurePath(self.hider.hide(str(source.resolve()))).name
        if name in self.names.values():
            name = f"{len(self.names) + 1}-{name}"
        return self.names.setdefault(source, name)


def _with_paths(config: RunConfig, paths: dict[str, Path]) -> RunConfig:
    data = replace(config.data, **{key: str(path) for key, path in paths.items()})  # type: ignore[arg-type]
    return replace(config, data=data)


def _check(run: StoredRun, config: RunConfig, scratch: Path) -> None:
    read = stage_text(replace(config, output_dir=str(scratch))).fingerprints
    changed = [split for split, value in run.data["fingerprints"].items() if read.get(split) != value]
    if changed:
        raise UserError(
            f"The data has changed since run {run.id} read it (it differs in: {', '.join(changed)}). "
            "Put the original files back, or train again on the current files."
        )


def _copy(source: File, target: Path, read: set[str]) -> None:
    """A file as it is. Of a folder or an archive, only the files in `read`."""
    # The name of a file in an archive goes on from the archive's, as if that were a folder.
    wanted = {str(path) for name in read for path in (PurePath(name), *PurePath(name).parents)}
    _copy_wanted(source, target, wanted)


def _copy_wanted(source: File, target: Path, wanted: set[str]) -> None:
    if str(PurePath(str(source))) not in wanted:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for entry in source.iterdir():
            _copy_wanted(entry, target / entry.name, wanted)
    elif is_archive(source):
        with TemporaryDirectory(dir=target.parent) as scratch:
            content = Path(scratch, "content")
            _copy_wanted(open_archive(source), content, wanted)
            _write_archive(content, target)
    else:
        with source.open("rb") as original, target.open("wb") as copy:
            shutil.copyfileobj(original, copy)


def _write_archive(content: Path, target: Path) -> None:
    if suffix(target) == ".zip":
        Path(shutil.make_archive(str(content), "zip", content)).rename(target)
        return
    compression = TAR_COMPRESSIONS.get(target.suffix.lower(), "")
    with tarfile.open(target, f"w:{compression}") as archive:  # type: ignore[call-overload]
        archive.add(content, ".", filter=_without_owner)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
