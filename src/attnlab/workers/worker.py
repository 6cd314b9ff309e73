"""The parent's side of a worker."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from attnlab.errors import UserError
from attnlab.runs.plugins import Plugin
from attnlab.workers.child import serve
from attnlab.workers.faults import cause_of_death
from attnlab.workers.protocol import FINISH, STOP, Call, Failure, Notice, Progress, Result, Setup
from attnlab.workers.server import script_hidden

Value = TypeVar("Value")
STOP_SECONDS = 60  # for saving, before a worker is killed


class Worker:
    """`call` waits for its answer. Whoever has several workers uses `send` and `messages` instead."""

    def __init__(self, context: Any, plugins: tuple[Plugin, ...], patience: float | None) -> None:
        descriptor, name = tempfile.mkstemp(prefix="attnlab-crash-")
        os.close(descriptor)
        self.setup = Setup(plugins, dict(os.environ), Path(name), patience)
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.setup))
        with script_hidden():
            self.process.start()
        theirs.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.send(STOP if kind else FINISH)
        self.process.join(STOP_SECONDS)
        for message in self.messages():
            if isinstance(message, Notice):
                _log(message)
        self.close(0)

    def call(self, function: Callable[..., Value], *arguments: Any, show: Callable[[Any], None] | None = None) -> Value:
        """With `show`, the function is a training, and `show` gets its progress."""
        self.send(Call(function, arguments, is_training=show is not None))
        while not self.connection.closed:
            for message in self.messages(wait=True):
                if isinstance(message, Notice):
                    _log(message)
                elif isinstance(message, Progress):
                    assert show
                    show(message.value)
                elif isinstance(message, Result):
                    return message.value
                elif message.traceback:
                    raise RuntimeError(f"{message.cause}\n\nIn the worker:\n{message.traceback}")
                else:
                    raise UserError(message.cause)
        raise UserError(self.cause_of_death())

    def send(self, message: Call | str) -> None:
        with suppress(OSError):  # it has ended
            self.connection.send(message)

    def messages(self, wait: bool = False) -> Iterator[Notice | Progress | Result | Failure]:
        """Those that have arrived. The connection is closed after the worker's last one."""
        try:
            while self.connection.poll(None if wait else 0):
                yield self.connection.recv()
        except (EOFError, OSError):
            self.connection.close()

    def cause_of_death(self) -> str:
        self.process.join()
        report = self.setup.crash_report.read_text(encoding="ascii", errors="replace")
        files = [str(path) for plugin in self.setup.plugins for path in sorted(plugin.paths)]
        return cause_of_death(self.process.exitcode, report, files)

    def close(self, seconds: float = STOP_SECONDS) -> None:
        """Waits for a worker that was told to finish or to stop."""
        self.process.join(seconds)
        if self.process.is_alive():
            self.process.kill()
            self.process.join()
        self.process.close()
        self.connection.close()
        self.setup.crash_report.unlink(missing_ok=True)


def _log(notice: Notice) -> None:
    logging.getLogger(notice.logger).log(notice.level, notice.text)
