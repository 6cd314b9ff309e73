"""Where workers come from. On Linux they fork from a server, which does their slow imports once."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from attnlab.messages import IN_CHECKOUT
from attnlab.source.snapshot import PACKAGE

CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries do not survive it


def start_server(modules: list[str]) -> Any:
    """Returns the context that makes workers. A server that runs already keeps the `modules` that it began with."""
    export_source_path()
    if not CAN_FORK:
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(modules)
    with script_hidden(), _ctrl_c_ignored():
        forkserver.ensure_running()
    return context


def export_source_path() -> None:
    """In a checkout that is not installed, new Python processes must be told where attnlab is."""
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if IN_CHECKOUT and str(PACKAGE.parent) not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([str(PACKAGE.parent), *paths])


@contextmanager
def script_hidden() -> Iterator[None]:
    """multiprocessing would run the user's script again in each process that is started."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Ctrl-C reaches the whole process group, and must not break off the server's imports."""
    if threading.current_thread() is not threading.main_thread():  # no other thread may set a handler
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
