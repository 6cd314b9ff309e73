"""What a worker and its parent send to each other."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attnlab.runs.plugins import Plugin

FINISH = "finish"  # the worker ends after the calls that it has
STOP = "stop"  # the worker ends now, and a run saves its state first


@dataclass(frozen=True)
class Setup:
    plugins: tuple[Plugin, ...]
    environment: dict[str, str]  # the parent's as it is now; the server has that of its own start
    crash_report: Path  # Python writes its stack there if the process crashes
    patience: float | None  # the seconds after which one call of the user's code counts as hung; None: never


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    is_training: bool  # it then gets one more argument: a function that sends its `Progress`


@dataclass(frozen=True)
class Notice:
    """A log message."""

    logger: str
    level: int
    text: str


@dataclass(frozen=True)
class Progress:
    value: Any


@dataclass(frozen=True)
class Result:
    value: Any


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str | None = None  # only for a fault in attnlab itself
