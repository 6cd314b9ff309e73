"""The worker's side: it loads its plugins, and answers each call with a result or a failure."""

import _thread
import faulthandler
import logging
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from attnlab.errors import UserError
from attnlab.runs.plugins import activate
from attnlab.workers.faults import describe, users_fault
from attnlab.workers.protocol import FINISH, STOP, Call, Failure, Notice, Progress, Result, Setup
from attnlab.workers.watchdog import Watchdog


class _Parent(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self.sending = threading.RLock()  # the watchdog sends from a thread of its own

    def send(self, message: Notice | Progress | Result | Failure) -> None:
        with self.sending, suppress(OSError):  # the parent is gone, and this process is about to stop
            self.connection.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        if not record.exc_info:  # tracebacks are for train.log
            self.send(Notice(record.name, record.levelno, record.getMessage()))


def serve(connection: Connection, setup: Setup) -> None:
    os.environ.clear()
    os.environ.update(setup.environment)
    faulthandler.enable(os.open(setup.crash_report, os.O_WRONLY), all_threads=False)
    sys.breakpointhook = _debug

    parent = _Parent(connection)
    log = logging.getLogger("attnlab")
    log.handlers = [parent]
    log.propagate = False
    log.setLevel(logging.INFO)

    calls: SimpleQueue[Call | str] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, calls, setup), daemon=True).start()
    files = {str(path) for plugin in setup.plugins for path in plugin.paths}
    watchdog = Watchdog(files, setup.patience or 0)
    if files and setup.patience:
        threading.Thread(target=_end_if_hung, args=(watchdog, parent), daemon=True).start()

    with suppress(KeyboardInterrupt):
        for call in iter(calls.get, FINISH):
            assert isinstance(call, Call)
            watchdog.is_training = call.is_training
            parent.send(_answer(call, setup, parent))


def _answer(call: Call, setup: Setup, parent: _Parent) -> Result | Failure:
    arguments = list(call.arguments)
    if call.is_training:
        arguments.append(lambda value: parent.send(Progress(value)))
    try:
        activate(setup.plugins)
        return Result(call.function(*arguments))
    except (Exception, SystemExit) as error:
        problem = users_fault(error) or error
        return Failure(describe(problem), None if isinstance(problem, UserError) else traceback.format_exc())


def _listen(connection: Connection, calls: "SimpleQueue[Call | str]", setup: Setup) -> None:
    try:
        for message in iter(connection.recv, STOP):
            calls.put(message)
    except (EOFError, OSError):  # the parent has died, so it cannot clean up
        with suppress(OSError):
            setup.crash_report.unlink()
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    else:
        _thread.interrupt_main(signal.SIGINT)
    calls.put(FINISH)


def _end_if_hung(watchdog: Watchdog, parent: _Parent) -> None:
    parent.send(Failure(watchdog.wait_for_hang()))
    os._exit(1)


def _debug() -> None:
    """`breakpoint()`. A worker has no standard input, so the debugger reads from the terminal."""
    import pdb

    sys.stdin = open("CON" if os.name == "nt" else "/dev/tty", encoding="utf-8")  # noqa: SIM115
    pdb.Pdb().set_trace(sys._getframe(1))
