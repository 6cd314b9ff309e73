"""attnlab: a laboratory for Transformers written from scratch. docs/using.md describes the names in `__all__`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from attnlab.errors import UserError

if TYPE_CHECKING:
    from attnlab.api import Run, load, results, train

__version__ = "0.1.0"
__all__ = ["Run", "UserError", "load", "results", "train"]

# Read when torch loads. By default its idle threads spin for so long that one other busy program stalls training.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that every command starts quickly."""
    if name in __all__:
        return getattr(import_module("attnlab.api"), name)
    raise AttributeError(f"module 'attnlab' has no attribute {name!r}")
