"""attnlab: a laboratory for Transformers written from scratch. docs/stability.md lists the names in `__all__`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from attnlab.errors import UserError
from attnlab.source.snapshot import import_from_snapshot

if TYPE_CHECKING:
    from attnlab.api import Run, load, results, train
    from attnlab.api.sweeps import Comparison, compare, sweep
    from attnlab.launch.backup import train_with_backups
    from attnlab.model.attention import Attention
    from attnlab.model.layers import build_norm
    from attnlab.model.logged import log
    from attnlab.model.positions import Positions
    from attnlab.model.switches import Switch
    from attnlab.registry import register
    from attnlab.tasks.base import Task
    from attnlab.tasks.batch import Batch

__version__ = "0.1.0"
__all__ = [
    "Attention",
    "Batch",
    "Comparison",
    "Positions",
    "Run",
    "Switch",
    "Task",
    "UserError",
    "build_norm",
    "compare",
    "load",
    "log",
    "register",
    "results",
    "sweep",
    "train",
    "train_with_backups",
]

_MODULES = {  # the other names are in api/__init__.py
    "Attention": "model.attention",
    "Batch": "tasks.batch",
    "Comparison": "api.sweeps",
    "Positions": "model.positions",
    "Switch": "model.switches",
    "Task": "tasks.base",
    "build_norm": "model.layers",
    "compare": "api.sweeps",
    "log": "model.logged",
    "register": "registry",
    "sweep": "api.sweeps",
    "train_with_backups": "launch.backup",
}

import_from_snapshot()

# Read when torch loads. By default its idle threads spin for so long that one other busy program stalls training.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that every command starts quickly."""
    if name in __all__:
        return getattr(import_module(f"attnlab.{_MODULES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'attnlab' has no attribute {name!r}")
