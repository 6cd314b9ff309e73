"""Messages for the ways in which a user's code can end a process."""

import re
import signal
import traceback

from attnlab.errors import UserError
from attnlab.runs.plugins import users_traceback

KILLED = -9
STACK_LINE = re.compile(r'File "(.*)", line (\d+) in (.*)')  # as faulthandler writes it, the innermost call first


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def users_fault(error: BaseException) -> UserError | None:
    """The error with the user's own file and line. None if it did not come from the user's code."""
    if isinstance(error, UserError):
        return error
    if isinstance(error, SystemExit):
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "_sitebuiltins" not in frame.filename][-1]  # that module has `exit()`
        lines = users_traceback(error) or f"The call is in {last.filename}, line {last.lineno}."
        return UserError(f"Your code tried to end the program. Remove its call of `exit`. {lines}")
    lines_of_error = users_traceback(error)
    return UserError(lines_of_error) if lines_of_error else None


def cause_of_death(exit_code: int, crash_report: str, users_files: list[str]) -> str:
    """For a worker that has ended without an answer."""
    if exit_code == KILLED:
        return "Its process was killed, perhaps for lack of memory. In a sweep, try hydra.launcher.workers=1."
    if exit_code in (-signal.SIGINT, -signal.SIGTERM):
        return "Its process was stopped. Repeat the command to continue."
    # faulthandler writes only ASCII.
    names = {file.encode("ascii", "backslashreplace").decode(): file for file in users_files}
    reason = crash_report.partition("\n")[0].removeprefix("Fatal Python error: ")
    for name, line, function in STACK_LINE.findall(crash_report):
        if name in names:
            return f"Your code crashed its process in {names[name]}, line {line}, in `{function}`: {reason}."
    if crash_report:
        return f"Its process crashed: {crash_report.strip()}"
    message = f"Its process ended with code {exit_code} before its work was done."
    if users_files:
        message += f" Look for a call that ends the process, such as os._exit, in {', '.join(users_files)}."
    return message
