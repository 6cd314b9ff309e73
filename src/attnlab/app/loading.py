"""The loaded runs, which all browser tabs share."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import streamlit as st

from attnlab.cli.chat import parser
from attnlab.errors import UserError
from attnlab.inference.predictor import Predictor
from attnlab.runs.origin import own_plugins
from attnlab.runs.plugins import Plugin, load_plugins
from attnlab.runs.records import RUN, read_record

_TURN = threading.RLock()


def load(folder: Path, device: str) -> Predictor:
    if not (folder / RUN).exists():
        raise UserError(f"The run {folder} was removed or moved. Choose another run.")
    return _load(folder, device, read_record(folder / RUN).get("updated"))


def in_use() -> AbstractContextManager[object]:
    """Tabs work at the same time, unless they could need different code: that holds for the whole process."""
    versions = _plugin_versions()
    return _TURN if len(versions) > 1 or _patches(versions[0]) else nullcontext()


@st.cache_resource(max_entries=4, show_spinner="Loading the run")
def _load(folder: Path, device: str, updated: str | None) -> Predictor:
    """`updated` is in the cache's key, because force=true puts new weights in the same folder."""
    with _TURN:
        return Predictor(folder, device, _plugins_of(folder))


def _plugins_of(folder: Path) -> tuple[Plugin, ...]:
    """The version that trained this run. The files are read again if they were edited while the page was open."""
    versions = _plugin_versions()
    for plugins in versions:
        with suppress(UserError):
            own_plugins(folder, plugins)
            return plugins
    if any(plugin.is_edited for plugin in versions[-1]):
        if _patches(versions[-1]):
            raise UserError("A plugin that changes attnlab was edited after this page started. Start the page again.")
        versions.append(_read_plugins())
    return versions[-1]


@st.cache_resource(show_spinner=False)
def _plugin_versions() -> list[tuple[Plugin, ...]]:
    return [_read_plugins()]


def _read_plugins() -> tuple[Plugin, ...]:
    return load_plugins(parser().parse_args(sys.argv[1:]).plugins)


def _patches(plugins: tuple[Plugin, ...]) -> bool:
    return any(plugin.counts_always for plugin in plugins)
