"""Notices a call of the user's code that does not return."""

import sys
import threading
import time
from types import FrameType

TICK_SECONDS = 0.5
MODULE_CALL = "torch.nn.modules.module"
# While one of these is at work, a call may take as long as it likes: compilers and debuggers.
PATIENT_WITH = (
    "torch._dynamo.convert_frame",
    "torch._inductor",
    "torch.utils.cpp_extension",
    "triton",
    "bdb",
    "pydevd",
    "_pydevd",
)


class Watchdog:
    """Looks at the main thread's stack again and again. It counts looks, so a paused process loses no time."""

    def __init__(self, files: set[str], patience: float) -> None:
        self.files = files
        self.patience = patience
        self.is_training = False

    def wait_for_hang(self) -> str:
        """Returns the message, once there is a hang."""
        seconds: dict[FrameType, float] = {}  # for each call that is under way
        while True:
            time.sleep(TICK_SECONDS)
            calls = self._watched(_main_stack())
            seconds = {frame: seconds.get(frame, 0) + TICK_SECONDS for frame in calls}
            hung = [frame for frame in calls if seconds[frame] > self.patience]
            if hung:
                return self._message(hung[-1])

    def _watched(self, stack: list[FrameType]) -> list[FrameType]:
        """In training, only the model's code: a user's task or metric may rightly work on a whole split for long."""
        if any(_module(frame).startswith(PATIENT_WITH) for frame in stack):
            return []
        watched = []
        is_in_model = False
        for frame in stack:
            is_in_model = is_in_model or _module(frame) == MODULE_CALL
            if frame.f_code.co_filename in self.files and (is_in_model or not self.is_training):
                watched.append(frame)
        return watched

    def _message(self, frame: FrameType) -> str:
        code = frame.f_code
        return (
            f"Your code hangs in {code.co_filename}, line {frame.f_lineno}: one call of `{code.co_name}` has not "
            f"returned after {self.patience:.0f} seconds. Look for an endless loop or wait there. "
            "If it really needs so long, add model.check=false."
        )


def _main_stack() -> list[FrameType]:
    """The outermost call first."""
    stack = []
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame:
        stack.append(frame)
        frame = frame.f_back
    return stack[::-1]


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
