"""`--json`: standard output is one JSON object, whatever happens. All other output goes to standard error."""

import json
import math
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from attnlab.cli.options import UsageError
from attnlab.messages import ANSWER, warnings_kept

STOPPED = "The command was stopped. Repeat it to continue."


def with_json_output(program: Callable[[], int]) -> int:
    descriptor = _take_standard_output()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings: list[str] = []
    with warnings_kept(warnings):
        status = _status_of(program)
    if status:
        ANSWER.setdefault("error", STOPPED if status > 128 else f"The command ended with exit status {status}.")
    text = json.dumps(_plain(ANSWER | {"warnings": warnings}), allow_nan=False)
    with suppress(BrokenPipeError), open(descriptor, "w", encoding="ascii") as output:
        if os.environ.get("LOCAL_RANK", "0") == "0":  # the processes of `torchrun` share one output
            print(text, file=output)
    return status


def _take_standard_output() -> int:
    """It is never given back, because a plugin may still print while Python exits. Workers inherit the change."""
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return descriptor


def _status_of(program: Callable[[], int]) -> int:
    try:
        return program()
    except UsageError as error:
        ANSWER["error"] = error.message
        return 2
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        ANSWER["error"] = str(stop.code)
        return 1
    except Exception as error:
        traceback.print_exc()
        ANSWER["error"] = f"{type(error).__name__}: {error}"
        return 1


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "item"):  # a number of NumPy or torch
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, int | float | None) else str(value)
