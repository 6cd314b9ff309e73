"""Keeps PyTorch's compiler from being imported by a run that compiles nothing.

Every torch optimizer imports `torch._dynamo`, which takes as long as importing torch itself, only to tell it what not
to compile. Until the compiler is loaded there is nothing to tell. Any other use of it imports the real module.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

COMPILER = "torch._dynamo"


class _LazyCompiler(ModuleType):
    def graph_break(self, *_: Any, **__: Any) -> None:
        """Does nothing outside compiled code."""

    def disable(self, function: Callable[..., Any] | None = None, *arguments: Any, **options: Any) -> Any:
        if function is None or options.get("wrapping", True):  # not the call that torch's optimizers make
            return self.load().disable(function, *arguments, **options)

        def call(*args: Any, **kwargs: Any) -> Any:
            """torch keeps this function, and the compiler may be loaded later."""
            compiler = sys.modules.get(COMPILER, self)
            is_loaded = not isinstance(compiler, _LazyCompiler)
            return (compiler.disable(function, *arguments, **options) if is_loaded else function)(*args, **kwargs)

        return call

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__path__":  # `inspect` asks every module for its `__file__`
            raise AttributeError(name)
        return getattr(self.load(), name)

    def load(self) -> ModuleType:
        self.withdraw()
        return import_module(COMPILER)

    def withdraw(self) -> None:
        if sys.modules.get(COMPILER) is self:
            del sys.modules[COMPILER]


@contextmanager
def lazy_compiler() -> Iterator[None]:
    lazy = _LazyCompiler(COMPILER)
    sys.modules.setdefault(COMPILER, lazy)
    try:
        yield
    finally:
        lazy.withdraw()
