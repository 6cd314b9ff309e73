"""Training on a disk that may vanish, with copies in a folder that lasts, such as Google Drive."""

import shlex
import shutil
import subprocess
import sys
import threading
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from attnlab.errors import UserError
from attnlab.runs.attempts import ATTEMPTS
from attnlab.workers.server import export_source_path

ATTNLAB = (sys.executable, "-m", "attnlab")


class Backup:
    """Two numbered archives, overwritten in turn, so that one is whole while the other is written.

    They hold `outputs/runs` and the list of attempts.

    Nothing in `folder` is deleted or renamed: Drive would keep the old file in its trash, and fill up.
    """

    def __init__(self, outputs: Path, folder: Path) -> None:
        if not folder.parent.is_dir():
            raise UserError(f"{folder.parent} is missing. Mount Drive, or choose another folder for the copies.")
        folder.mkdir(exist_ok=True)
        self.outputs, self.runs = outputs, outputs / "runs"
        self.runs.mkdir(parents=True, exist_ok=True)
        self.archives = [folder / "runs-0.zip", folder / "runs-1.zip"]
        self.number = max((_number(path) for path in self.archives if path.exists()), default=0)

    def restore(self) -> None:
        """Runs that are on the local disk stay as they are, since no copy is newer."""
        if not self.number:
            return
        with TemporaryDirectory(dir=self.outputs) as unpacked:
            shutil.unpack_archive(self.archives[self.number % 2], unpacked)
            for copy in list(Path(unpacked).iterdir()):
                home = (self.outputs if copy.name == ATTEMPTS else self.runs) / copy.name
                if not home.exists():
                    copy.rename(home)
                    print(f"Restored {copy.name} from copy {self.number}.")

    def save(self, writers: Iterable[psutil.Process] = ()) -> None:
        """`writers` pause while the files are read, so that the copy shows one moment."""
        target = self.archives[(self.number + 1) % 2]
        try:
            with TemporaryDirectory(dir=self.outputs) as staging:
                shutil.copyfile(self._pack(Path(staging, target.name), list(writers)), target)
        except OSError as error:
            print(f"Warning: cannot copy to {target} ({error}). Check the free space. The run is in {self.runs}.")
        else:
            self.number += 1
            print(f"Wrote copy {self.number} to {target}.")

    def _pack(self, path: Path, writers: list[psutil.Process]) -> Path:
        try:
            for writer in writers:
                writer.suspend()
            with zipfile.ZipFile(path, "w") as archive:
                archive.comment = str(self.number + 1).encode()
                if (self.outputs / ATTEMPTS).exists():
                    archive.write(self.outputs / ATTEMPTS, ATTEMPTS)
                for run in self.runs.iterdir():
                    older_states = sorted(run.glob("state-*.pt"), key=lambda state: state.stat().st_mtime)[:-1]
                    for file in set(run.rglob("[!.]*")) - set(older_states):
                        archive.write(file, file.relative_to(self.runs))
        finally:
            for writer in writers:
                writer.resume()
        return path


def _number(path: Path) -> int:
    """0 for an archive that is not whole."""
    with suppress(zipfile.BadZipFile, ValueError, EOFError), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            return int(archive.comment)
    print(f"Warning: {path} is incomplete or damaged, and is not used.")
    return 0


def train_with_backups(
    overrides: str | Iterable[str],
    output_dir: str | PathLike[str],
    backup_dir: str | PathLike[str],
    minutes: float = 15,
) -> None:
    """Restore the runs from `backup_dir`, then train or resume.

    A copy is made every `minutes`, and when training ends or is stopped.
    """
    if minutes <= 0:
        raise UserError(f"The minutes between copies must be above 0, not {minutes}.")
    backup = Backup(Path(output_dir), Path(backup_dir))
    backup.restore()
    export_source_path()
    arguments = shlex.split(overrides) if isinstance(overrides, str) else overrides
    command = [*ATTNLAB, "train", *arguments, f"output_dir={backup.outputs}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8") as training:
        process = psutil.Process(training.pid)
        printer = threading.Thread(target=_print_lines, args=[training.stdout])
        printer.start()
        try:
            while not _ends_within(training, 60 * minutes):
                with suppress(psutil.NoSuchProcess):  # it has just ended
                    backup.save([process, *process.children()])  # on Windows, a venv's Python runs as a child
        finally:
            training.terminate()  # a run saves its state on this signal
            training.wait()
            printer.join()
            backup.save()
    if training.returncode:
        raise UserError("Training did not finish: see its message above. Run this cell again to continue.")


def _ends_within(process: subprocess.Popen[str], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _print_lines(lines: Iterable[str]) -> None:
    """A notebook shows what is printed, but not another process's output."""
    for line in lines:
        print(line, end="")
