"""The loaded runs, which all browser tabs share."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import streamlit as st

from attnlab.cli.chat import parser
from attnlab.errors import UserError
from attnlab.inference.predictor import Predictor
from attnlab.runs.plugins import Plugin, load_plugins
from attnlab.runs.records import RUN, read_record

_PATCHED = threading.RLock()


def load(folder: Path, device: str) -> Predictor:
    if not (folder / RUN).exists():
        raise UserError(f"The run {folder} was removed or moved. Choose another run.")
    return _load(folder, device, read_record(folder / RUN).get("updated"))


def in_use() -> AbstractContextManager[object]:
    """Tabs work at the same time, unless a plugin patches attnlab: a patch holds for the whole process."""
    return _PATCHED if any(plugin.counts_always for plugin in _plugins()) else nullcontext()


@st.cache_resource(max_entries=4, show_spinner="Loading the run")
def _load(folder: Path, device: str, updated: str | None) -> Predictor:
    """`updated` is in the cache's key, because force=true puts new weights in the same folder."""
    with in_use():
        return Predictor(folder, device, _plugins())


@st.cache_resource(show_spinner=False)
def _plugins() -> tuple[Plugin, ...]:
    return load_plugins(parser().parse_args(sys.argv[1:]).plugins)
