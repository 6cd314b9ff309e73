"""Plots that are in the results folder already. A comparison is drawn again only if it could look different."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.plots.links import Link
from attnlab.analysis.plots.plots import Plot, plots
from attnlab.analysis.plots.style import fonts
from attnlab.errors import UserError
from attnlab.files import checksum, digest, read_json
from attnlab.generated import sum_of
from attnlab.runs.plugins import loaded_plugins
from attnlab.runs.stored_run import StoredRun
from attnlab.source.snapshot import PACKAGE

DRAWN = ".drawn.json"
LIBRARIES = ("matplotlib", "numpy", "scipy", "sacrebleu")


class EarlierPlots:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.tools = _tools()
        self.earlier: Any = {}
        with suppress(UserError):
            self.earlier = read_json(out / DRAWN)
        self.drawn: dict[str, list[dict[str, Any]]] = {}  # by all that the plots depend on

    def plots(self, comparison: ComparedRows) -> list[Plot]:
        if loaded_plugins():  # a user's code can read anything
            return plots(comparison)
        key = digest([self.tools, list(_contents(comparison))])
        try:
            found = [_read(entry, self.out / comparison.name) for entry in self.earlier[key]]
        except (OSError, KeyError, TypeError, ValueError):
            found = plots(comparison)
        self.drawn[key] = [asdict(plot) | {"files": _sums(plot.files)} for plot in found]
        return found

    def files(self) -> dict[str, bytes]:
        """For the next command, by path within the results folder."""
        return {DRAWN: json.dumps(self.drawn).encode()}


def _read(entry: dict[str, Any], folder: Path) -> Plot:
    files = {suffix: (folder / f"{entry['name']}.{suffix}").read_bytes() for suffix in entry["files"]}
    if _sums(files) != entry["files"]:
        raise ValueError("the user has edited the plot")
    return replace(Plot(**entry), files=files, links=[Link(**link) for link in entry["links"]])


def _sums(files: dict[str, bytes]) -> dict[str, str]:
    return {suffix: sum_of(content) for suffix, content in files.items()}


def _tools() -> str:
    """attnlab's code and words, the libraries, the fonts, and the user's matplotlibrc."""
    paths = sorted([*PACKAGE.rglob("[!.]*.py"), *PACKAGE.rglob("words.txt")])
    own = list(map(checksum, paths))
    style = {key: repr(matplotlib.rcParams[key]) for key in matplotlib.rcParams if key != "backend"}
    return digest([own, list(map(version, LIBRARIES)), fonts(), style])


def _contents(value: Any) -> Iterator[str]:
    """Every field of a comparison, of its rows and of their runs, with the state of each run's files."""
    if isinstance(value, StoredRun):
        yield repr(value)
        yield from map(_stamp, sorted(value.folder.glob("*")))
    elif is_dataclass(value):
        yield from _contents([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, dict):
        yield from _contents(list(value.items()))
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _contents(item)
    else:
        yield repr(value)


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:  # a run that is still training replaces its files
        return path.name
    return f"{path.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
