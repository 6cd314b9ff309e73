"""A job in a process of its own."""

import _thread
import logging
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from attnlab.job.execute import describe, execute
from attnlab.job.plan import Job
from attnlab.job.recorder import routine
from attnlab.job.status import Status

REPORT_SECONDS = 0.25


class _ToLauncher(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection, self.reported = connection, 0.0

    def send(self, message: object) -> None:
        with suppress(OSError):  # the launcher is gone, and the job is about to stop
            self.connection.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != routine.name and not record.exc_info:
            self.send((record.levelno, record.getMessage()))

    def report(self, status: Status) -> None:
        if time.monotonic() - self.reported > REPORT_SECONDS or status.step == status.total:
            self.reported = time.monotonic()
            self.send(status)


def work(job: Job, connection: Connection) -> None:
    """Sends a `Status` now and then, (level, message) for notices, and the cause as text if the job fails."""
    launcher, log = _ToLauncher(connection), logging.getLogger("attnlab")
    log.handlers, log.propagate = [launcher], False
    log.setLevel(logging.INFO)
    os.environ["RAYON_NUM_THREADS"] = str(
        (job.config.threads or 1) * job.concurrent_jobs
    )  # the others wait for the ids
    threading.Thread(target=_stop_when_told, args=(connection,), daemon=True).start()
    try:
        execute(job, launcher.report)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        launcher.send(describe(error))


def _stop_when_told(connection: Connection) -> None:
    """The launcher sends one message, to stop. The pipe also closes when it dies."""
    with suppress(EOFError, OSError):
        connection.recv()
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    else:
        _thread.interrupt_main(signal.SIGINT)
