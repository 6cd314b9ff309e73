"""`attnlab.log`: numbers from inside a model, for metrics.jsonl, TensorBoard and the plots."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import FrameType

import torch
from torch import Tensor, nn

from attnlab.errors import UserError

Value = Tensor | float


class Logbook:
    """The values of one logged step, under names such as `expert_load_max/decoder.layers.0.moe`."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.values: dict[str, list[Tensor]] = defaultdict(list)

    @cached_property
    def paths(self) -> dict[int, str]:
        return {id(module): path.replace(".sublayer", "") or "model" for path, module in self.model.named_modules()}

    def add(self, name: str, module: object, value: Value) -> None:
        path = self.paths.get(id(module), "model")
        self.values[f"{name}/{path}"].append(torch.as_tensor(value).detach().to(torch.float32, copy=True).mean())

    def means(self) -> dict[str, float]:
        """Only this waits for the device."""
        return {name: sum(map(float, values)) / len(values) for name, values in self.values.items()}

    def opened(self) -> AbstractContextManager[None]:
        return logging_to(self)


_open: ContextVar[Logbook | None] = ContextVar("logbook", default=None)


@contextmanager
def logging_to(logbook: Logbook | None) -> Iterator[None]:
    """None is for another model's pass within a step, such as a teacher's."""
    token = _open.set(logbook)
    try:
        yield
    finally:
        _open.reset(token)


def log(name: str, value: Value | Callable[[], Value]) -> None:
    """Record a number, or the mean of a tensor, for the module that calls this. It acts only in logged steps.

    `value` may be a function without arguments. It is then computed only in those steps.
    """
    if torch.compiler.is_compiling():
        return
    logbook = _open.get()
    if logbook is None:
        return
    if not isinstance(name, str) or not re.fullmatch(r"(?!validation_)\w[\w.-]*", name):
        raise UserError(
            f"attnlab.log got the name {name!r}. Use letters, digits and _, such as gate_mean, "
            "and do not start with validation_."
        )
    frame: FrameType | None = sys._getframe(1)
    while frame and id(frame.f_locals.get("self")) not in logbook.paths:  # outwards, to the nearest module's method
        frame = frame.f_back
    with torch.no_grad():
        number = value() if callable(value) else value
    try:
        logbook.add(name, frame and frame.f_locals["self"], number)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"attnlab.log({name!r}, ...) needs a number or a tensor, not {number!r:.60}.") from error
