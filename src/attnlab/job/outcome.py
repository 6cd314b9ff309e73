"""Keeping a run's log and warnings while it trains, and recording how it ended if it did not finish."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from attnlab.errors import UserError, is_out_of_memory
from attnlab.files import remedy
from attnlab.job.recorder import FolderRecorder
from attnlab.job.status import routine
from attnlab.messages import warnings_kept
from attnlab.training.interrupts import Stopped
from attnlab.training.trainer import Diverged
from attnlab.workers.faults import describe, users_fault

log = logging.getLogger("attnlab")


@contextmanager
def outcome_recorded(recorder: FolderRecorder) -> Iterator[None]:
    """A divergence or a stop ends here. A fault is raised again, as a message if the user can put it right."""
    with _logged(recorder.folder / "train.log"), warnings_kept(recorder.record["warnings"]):
        try:
            yield
        except Diverged as error:
            recorder.checkpoints.discard()
            recorder.close()
            recorder.write(status="diverged", error=str(error))
        except Stopped:
            if recorder.record["status"] == "running":
                recorder.close(plots=False)
                recorder.write(status="interrupted")
                routine.info(f"Stopped after step {recorder.record['steps']:,}. Repeat the command to continue.")
        except (Exception, SystemExit) as error:
            log.exception("The run failed.")
            problem = _explained(error, recorder.folder)
            with suppress(UserError, OSError):  # the disk may be full
                recorder.close(plots=False)
                recorder.write(status="failed", error=describe(problem))
            if problem is error:
                raise
            raise problem from error


def _explained(error: BaseException, folder: Path) -> BaseException:
    if isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error):
        return UserError(
            "Out of memory. Lower the model's size or the batch size. "
            "With a smaller batch, raise train.accumulate to keep the same amount of data per step."
        )
    fault = users_fault(error)
    if fault:
        return fault
    if isinstance(error, OSError):
        return UserError(f"Cannot write in {folder}: {error}. {remedy(error)}, then repeat the command.")
    return error


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """`logging` would print a traceback on a full disk. The run reports that when it writes its own files."""


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    handler = _LogFile(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
