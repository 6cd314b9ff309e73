"""Keeps PyTorch's compiler from being imported by a run that compiles nothing.

Every torch optimizer imports `torch._dynamo`, which takes as long as importing torch itself, only to tell it what not
to compile. Until the compiler is loaded there is nothing to tell. Any other use of it imports the real module.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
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


class _AlreadyLoaded(Loader):
    """Importing a submodule loads the compiler, and with it the submodule. Python would then run that file again."""

    def find_spec(self, name: str, path: object = None, target: ModuleType | None = None) -> ModuleSpec | None:
        is_loaded = name.startswith(f"{COMPILER}.") and name in sys.modules and target is None
        return ModuleSpec(name, self, loader_state=sys.modules[name]) if is_loaded else None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state


@contextmanager
def lazy_compiler() -> Iterator[None]:
    lazy, finder = _LazyCompiler(COMPILER), _AlreadyLoaded()
    sys.modules.setdefault(COMPILER, lazy)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        lazy.withdraw()
