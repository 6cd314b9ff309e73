"""Options that several commands share."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

RUN_HELP = "the run's folder, its name, its id, the first characters of its id, or `latest`"
DEVICE_HELP = "where to compute: auto, cpu, mps, cuda or cuda:N (default: auto)"
JSON_HELP = "print the answer as one JSON object, and all messages on standard error"


class UsageError(SystemExit):
    """Exit status 2, with the message that was printed."""

    def __init__(self, message: str) -> None:
        super().__init__(2)
        self.message = message


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(f"{self.format_usage()}{self.prog}: error: {message}", file=sys.stderr)
        raise UsageError(message)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    """`attnlab.cli.run` acts on it, before the arguments are read."""
    parser.add_argument("--json", action="store_true", help=JSON_HELP)


def add_output_dir_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "the folder in which to look for runs (default: outputs)"
    parser.add_argument("--output-dir", "--runs", default="outputs", metavar="FOLDER", help=meaning)


def add_plugins_flag(
    parser: argparse.ArgumentParser,
    meaning: str = "the plugin that the run was trained with, or several with commas between them",
) -> None:
    parser.add_argument("--plugins", action="extend", type=plugin_files, default=[], metavar="FILE", help=meaning)


def plugin_files(text: str) -> list[str]:
    """As in `plugins=a.py,b.py`. A comma may also be part of a file's name."""
    return [text] if Path(text).expanduser().is_file() else text.split(",")
