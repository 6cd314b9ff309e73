"""Messages for the terminal: where they go, and how they spell commands, scores and paths."""

import logging
import re
import shlex
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

IN_CHECKOUT = not (Path(__file__).parent / "conf").is_dir()
ANSWER: dict[str, Any] = {}  # what --json prints. A command fills it as it goes, because Hydra passes on no result


def invocation(command: str) -> str:
    """How the user starts a command, for messages: the scripts in a checkout, else `attnlab COMMAND`."""
    if not IN_CHECKOUT:
        return f"attnlab {command}"
    return "python src/main.py" if command == "train" else f"python scripts/{command}.py"


def shell_word(argument: str) -> str:
    """Quoted so that bash and PowerShell both read it, or else for the usual shell of this system."""
    if re.fullmatch(r"(?!-[^-].*[.:])[\w+=:./-]+(,[\w+=:./-]+)*", argument):
        return argument
    if not re.search(r'["“”„$`!\n]|\\\\|\\$', argument):
        return f'"{argument}"'
    if sys.platform == "win32":
        return "'" + re.sub("(['‘’‚‛])", r"\1\1", argument) + "'"
    return shlex.quote(argument)


def score_text(value: float | None) -> str:
    if value is None:
        return "inf"
    return f"{value:.4f}" if abs(value) < 10 else f"{value:.2f}"


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


class _StandardError(logging.Handler):
    """Looks the stream up for each message, because a live progress display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not record.exc_info:  # tracebacks are for train.log
            warning = "Warning: " if record.levelno == logging.WARNING else ""
            print(warning + record.getMessage(), file=sys.stderr)


def show_messages() -> None:
    """Send attnlab's log messages to standard error."""
    log = logging.getLogger("attnlab")
    if not log.handlers:
        log.addHandler(_StandardError())
        log.setLevel(logging.INFO)
        log.propagate = False


@contextmanager
def warnings_kept(messages: list[str]) -> Iterator[None]:
    """Adds this thread's warnings to `messages`, each only once."""
    thread = threading.get_ident()

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and record.levelno == logging.WARNING and record.getMessage() not in messages:
                messages.append(record.getMessage())

    log, keeper = logging.getLogger("attnlab"), Keeper()
    log.addHandler(keeper)
    try:
        yield
    finally:
        log.removeHandler(keeper)
