"""Timing a whole command, with all the processes that it starts."""

import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from attnlab.errors import UserError

CHECKOUT = Path(__file__).resolve().parents[2]
TRAIN = "src/main.py"
PRECISION = 0.02  # the processes are looked at again after this share of the time so far


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    memory_mb: float  # the peak of the main process


def time_command(script: str, arguments: list[str], checkout: Path = CHECKOUT) -> Timing:
    """`script` is a path within the checkout."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        started = time.perf_counter()
        command = psutil.Popen([sys.executable, str(checkout / script), *arguments], stdout=output, stderr=output)
        used = 0.0
        memory = 0
        while command.poll() is None:
            with suppress(psutil.Error):
                memory = max(memory, command.memory_info().rss)
                # A process that has ended counts in the times of its parent.
                alive = [command, *command.children(recursive=True)]
                used = max(used, sum(sum(process.cpu_times()[:4]) for process in alive))
            with suppress(psutil.TimeoutExpired):
                command.wait(0.01 + PRECISION * (time.perf_counter() - started))
        seconds = time.perf_counter() - started
        if command.returncode:
            output.seek(0)
            raise UserError(f"{script} {' '.join(arguments)} failed:\n{output.read()}")
    return Timing(seconds, used, memory / 2**20)
