"""The commands. Each is a module here with `main(arguments) -> exit code`, imported only when it is run."""

import atexit
import gc
import importlib
import io
import sys
from collections.abc import Callable

from attnlab.cli.json_output import with_json_output
from attnlab.errors import UserError, is_out_of_memory
from attnlab.messages import ANSWER, show_messages

COMMANDS = {
    "train": "train one run, or many runs with -m or study=NAME",
    "aggregate": "turn runs into tables, plots and verdicts",
    "runs": "list, name, remove and restore runs and sweeps, and free disk space",
    "report": "write a LaTeX report, in English or Chinese",
    "handin": "collect and check everything that you hand in for a course",
    "predict": "use a trained model on your own text",
    "evaluate": "score a run again with other settings or data",
    "export": "save a trained decoder in a format that Hugging Face transformers loads",
    "chat": "try trained models in a browser",
    "example": "copy an example plugin, to start your own idea from working code",
    "data": "list, show, download or pack corpora",
    "doctor": "check the device, packages, fonts, LaTeX and corpora",
}
WITH_JSON = ("train", "aggregate", "evaluate", "runs")


def run(command: str, arguments: list[str] | None = None) -> int:
    # Importing torch makes very many lasting objects. Searching them for garbage, now and at exit, takes seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    ANSWER.clear()

    def program() -> int:
        return guarded(lambda: importlib.import_module(f"attnlab.cli.{command}").main(arguments))

    if command in WITH_JSON and "--json" in arguments:
        return with_json_output(program)
    return program()


def with_output_dir(arguments: list[str]) -> list[str]:
    """For the commands that take config keys: `--output-dir FOLDER` and `--runs FOLDER` become `output_dir=FOLDER`."""
    rest = iter(arguments)
    result = []
    for argument in rest:
        flag, equals, folder = argument.partition("=")
        if flag in ("--output-dir", "--runs"):
            if not equals:
                folder = next(rest, "")
            if not folder:
                raise UserError(f"{flag} needs a folder, as in {flag} outputs.")
            argument = f"output_dir={folder}"
        result.append(argument)
    return result


def guarded(program: Callable[[], int]) -> int:
    """Turn what the user can put right into a message without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    show_messages()
    try:
        return program()
    except ModuleNotFoundError as error:
        if (error.name or "attnlab").startswith("attnlab"):
            raise
        message = (
            f"{sys.executable} lacks the package {error.name}. Activate .venv (`bash scripts/run.sh` makes it), "
            "or run `python -m pip install -r requirements.txt`."
        )
    except UserError as error:
        message = str(error)
    except BrokenPipeError:
        return 141
    except (OSError, RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            message = "Out of memory. Close other programs, or use shorter inputs, a smaller beam or another device."
        elif isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            message = f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
        else:
            raise
    except KeyboardInterrupt:
        return 130
    ANSWER["error"] = message
    print(f"Error: {message}", file=sys.stderr)
    return 1


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in COMMANDS:
        return run(command, arguments)
    print("usage: attnlab COMMAND [--help]\n", *(f"  {name:10} {text}" for name, text in COMMANDS.items()), sep="\n")
    return 0 if command in ("-h", "--help") else 2
