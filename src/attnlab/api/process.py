"""Running a command of the Python interface in a new process, which has none of this one's plugins and patches."""

import codecs
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from attnlab.cli import guarded
from attnlab.config.compose import listed
from attnlab.config.overrides import parse, prepare, written
from attnlab.errors import UserError
from attnlab.runs.composer import Composer
from attnlab.runs.plugins import load_plugins, loaded_plugins
from attnlab.source.snapshot import PACKAGE

Value = TypeVar("Value")
START = "import sys; sys.path[:1] = [sys.argv.pop(1)]; from attnlab.api.process import main; main()"


def in_new_process(function: Callable[[list[str]], Value], arguments: list[str]) -> Value:
    """It never imports the caller's script, and it reads the code afresh. Its output appears here."""
    with tempfile.TemporaryDirectory() as folder:
        call = Path(folder) / "call"
        answer = Path(folder) / "answer"
        call.write_bytes(pickle.dumps((function, _with_imported_plugins(arguments))))
        _run([sys.executable, "-u", "-c", START, str(PACKAGE.parent), str(call), str(answer)])
        if not answer.exists():
            raise UserError("The command stopped early. Its messages above say why.")
        result: Value | UserError = pickle.loads(answer.read_bytes())
    if isinstance(result, UserError):
        raise result
    return result


def main() -> None:
    call, answer = map(Path, sys.argv[1:])

    def work() -> int:
        function, arguments = pickle.loads(call.read_bytes())
        try:
            result = function(arguments)
        except UserError as error:
            result = UserError(str(error))
        answer.write_bytes(pickle.dumps(result))
        return 0

    guarded(work)


def sweep_here(arguments: list[str]) -> tuple[Path, list[Path]]:
    """Returns the sweep's folder and its plugins."""
    from attnlab.cli import train

    folders: list[Path] = []
    plugins: list[Path] = []

    def note_sweep(record: logging.LogRecord) -> bool:
        """Hydra passes on no result of a sweep, so its folder travels with the message that names it."""
        if hasattr(record, "sweep"):
            folders.append(Path(record.sweep))
            plugins[:] = [plugin.path for plugin in loaded_plugins()]
        return True

    logging.getLogger("attnlab").addFilter(note_sweep)
    try:
        train.main(["-m", *arguments])
    except UserError as error:
        if folders:
            raise UserError(f"{error} attnlab.compare({folders[-1].name!r}) shows what has finished.") from error
        raise
    if not folders:
        raise UserError("The sweep stopped early. Its messages above say why.")
    return folders[-1], plugins


def typed_plugins(arguments: list[str]) -> list[str]:
    typed = [argument for argument in arguments if argument.startswith("plugins=")]
    return listed(parse([prepare(typed[-1])])[0].value()) if typed else []


def _with_imported_plugins(arguments: list[str]) -> list[str]:
    """The new process must be told of the files that the user has imported here."""
    if not load_plugins(()):
        return arguments
    paths = [str(plugin.path) for plugin in Composer().load_named_plugins(arguments)]
    others = [argument for argument in arguments if not argument.startswith("plugins=")]
    return [*others, f"plugins={written(paths)}"]


def _run(command: list[str]) -> None:
    is_direct = sys.stdout is sys.__stdout__ and sys.stderr is sys.__stderr__  # not in a notebook
    output: dict[str, Any] = {} if is_direct else {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    sys.stdout.flush()
    with subprocess.Popen(command, env=os.environ | {"PYTHONIOENCODING": "utf-8"}, **output) as process:
        try:
            _wait(process)
        except KeyboardInterrupt:
            if os.name != "nt":  # there, Ctrl-C has reached it already
                process.send_signal(signal.SIGINT)
            _wait(process)  # while it saves
            raise


def _wait(process: "subprocess.Popen[bytes]") -> None:
    for line in codecs.iterdecode(process.stdout or (), "utf-8", "replace"):
        print(line, end="", flush=True)
    process.wait()
