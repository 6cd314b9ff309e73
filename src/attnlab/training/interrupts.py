"""Stopping at once on a signal, but never in the middle of an update."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Slurm sends SIGUSR2 shortly before a job's time limit.
SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2") if hasattr(signal, name)]


class Stopped(BaseException):
    """Raised wherever the program is when a signal arrives. A step that was under way is simply done again."""


class Interrupts:
    def __init__(self) -> None:
        self.received: int | None = None
        self._later: list[int] = []
        self._held = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                is_under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
                if not is_under_nohup:
                    self._previous[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        """The work is saved by now, so the signal goes on to whoever would have had it."""
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if self.received is not None:
            for number in dict.fromkeys([self.received, *self._later]):  # a preemption is SIGTERM, then SIGUSR2
                signal.raise_signal(number)

    @contextmanager
    def held(self) -> Iterator[None]:
        """A signal that arrives inside takes effect at the end, as does one whose `Stopped` a library swallowed."""
        outer = self._held
        self._held = True
        try:
            yield
        finally:
            self._held = outer
        if self.received is not None and not outer:
            raise Stopped

    def _receive(self, number: int, _: object) -> None:
        if self.received is None:  # a second signal must not break off the save
            self.received = number
            if not self._held:
                raise Stopped
        else:
            self._later.append(number)
