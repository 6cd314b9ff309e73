"""Runs a model twice, compares the outputs, and finds the module in which a difference begins."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.runs.plugins import users_traceback
from attnlab.tasks.base import Task
from attnlab.training.machine import CPU, seed_everything
from attnlab.training.self_check.variables import Variables

Pass = Callable[[], Tensor]
Region = tuple[Any, ...]  # an index into (B, T, ...)
Trace = dict[tuple[str, int], tuple[Tensor, Tensor]]  # by a module's path and call: its input and output

KEEP_THEIR_SHAPE = ("model.sublayers", "model.norm_type", "model.block", "model.stack")


class Probe:
    """Each pass starts with the same random numbers, and leaves the model as it was."""

    def __init__(self, task: Task, model: Model) -> None:
        self.model = model
        self.parts = [part for part in task.config.plugin_parts if part.key.startswith("model.")]
        self.variables = Variables({"": model})
        self.running: list[str] = []  # the paths of the modules that have begun and not returned
        self.calls: Counter[str] = Counter()  # a pass that reads a text in pieces clears this between them

    def outputs(self, hidden: Tensor) -> Tensor:
        """The head is slow, and treats each position alone unless a user's switch acts in it."""
        has_switch = any(part.key == "model.switch" for part in self.parts)
        return self.model.head(hidden) if has_switch else hidden

    def forward(self, *inputs: Tensor) -> Pass:
        return lambda: self.outputs(self.model(*inputs))

    @torch.no_grad()
    def run(self, one_pass: Pass, training: bool = False) -> Tensor:
        seed_everything(0, CPU)
        for module in self.model.train(training).modules():
            if isinstance(module, nn.Dropout):  # in an expert, later tokens would shift the masks of earlier ones
                module.eval()
        try:
            return one_pass()
        finally:
            self.variables.restore()

    def try_out(self, one_pass: Pass) -> None:
        """A wrong signature or a wrong result fails inside attnlab, so the traceback would not show the user's file."""
        try:
            self.trace(one_pass)
        except UserError:
            raise
        except Exception as error:
            if not self.parts or users_traceback(error):
                raise
            raise UserError(f"{self.failed_module()} failed. {type(error).__name__}: {error}") from error

    def failed_module(self) -> str:
        """After `trace` has raised."""
        return self.describe(self.running[-1] if self.running else "")

    def culprit(self, one: Pass, other: Pass, region: Region, tolerance: float, training: bool = False) -> str:
        return self.first_to_differ(self.trace(one, training), self.trace(other, training), region, tolerance)

    def first_to_differ(self, one: Trace, other: Trace, region: Region, tolerance: float) -> str:
        """The first module that gets equal inputs and returns different outputs."""
        for call, (first_input, first_output) in one.items():
            if call not in other:
                continue
            second_input, second_output = other[call]
            inputs_differ = differ(first_input, second_input, region, tolerance)
            if not inputs_differ and differ(first_output, second_output, region, tolerance):
                return self.describe(call[0])
        return self.describe("")

    def trace(self, one_pass: Pass, training: bool = False) -> Trace:
        """The modules that keep the shape (B, T, D), in the order in which they return. Pieces are joined in time."""
        pieces: dict[tuple[str, int], list[tuple[Tensor, Tensor]]] = defaultdict(list)

        def keep(path: str, x: Tensor, output: Tensor) -> None:
            self.calls[path] += 1
            pieces[path, self.calls[path]].append((x, output.clone()))

        self.calls.clear()
        with self._watching(keep):
            self.run(one_pass, training)
        trace: Trace = {}
        for call, pairs in pieces.items():
            if len({(len(x), x.shape[2]) for x, _ in pairs}) == 1:
                trace[call] = torch.cat([x for x, _ in pairs], dim=1), torch.cat([y for _, y in pairs], dim=1)
        return trace

    def describe(self, path: str) -> str:
        """Such as `decoder.layers.0.mine (Mine, model.sublayers=mine in mine.py)`."""
        module = self.model.get_submodule(path)
        own = [part for part in self.parts if _is_instance(module, part.definition)]
        where = "".join(f", {part} in {part.file.name}" for part in own or self.parts)
        return f"{short(path) or 'the model'} ({type(module).__name__}{where})"

    @contextmanager
    def _watching(self, keep: Callable[[str, Tensor, Tensor], None]) -> Iterator[None]:
        inputs: list[Any] = []
        self.running = []

        def enter(path: str, module: nn.Module, arguments: tuple[Any, ...]) -> None:
            self.running.append(path)
            x = arguments[0] if arguments else None
            inputs.append(x.clone() if isinstance(x, Tensor) else None)  # the module may change it in place

        def leave(path: str, module: nn.Module, arguments: tuple[Any, ...], output: Any) -> None:
            x = inputs.pop()
            self.running.pop()
            if x is None:
                return
            keeps_shape = isinstance(output, Tensor) and output.shape == x.shape
            if keeps_shape and x.ndim == 3:
                keep(path, x, output)
            if not keeps_shape and self._must_keep_shape(module):
                got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
                raise UserError(
                    f"{self.describe(path)} got the shape {tuple(x.shape)} and returned {got}. They must be equal."
                )

        with ExitStack() as hooks:
            for path, module in self.model.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                    hooks.enter_context(module.register_forward_pre_hook(partial(enter, path)))
                    hooks.enter_context(module.register_forward_hook(partial(leave, path)))
            yield

    def _must_keep_shape(self, module: nn.Module) -> bool:
        return any(part.key in KEEP_THEIR_SHAPE and _is_instance(module, part.definition) for part in self.parts)


def differ(one: Tensor, other: Tensor, region: Region = (), tolerance: float = 0.0) -> bool:
    """The tolerance is a share of the largest value. A classifier's output has no time axis."""
    axes = region[: one.ndim - 1]
    if one.numel() == 0 or other.numel() == 0:
        return False
    one, other = one[axes].float(), other[axes].float()
    if one.shape != other.shape:
        return True
    scale = float(one.nan_to_num(0, 0, 0).abs().max())
    return not torch.allclose(one, other, rtol=0, atol=tolerance * scale, equal_nan=True)


def short(path: str) -> str:
    """A module's or a parameter's name in messages."""
    return ".".join(name for name in path.split(".") if name != "sublayer")


def listed(names: list[str]) -> str:
    """The first few."""
    names = list(dict.fromkeys(map(short, names)))
    first = ", ".join(names[:3])
    return f"{first} and {len(names) - 3} more" if len(names) > 3 else first


def _is_instance(module: nn.Module, definition: Any) -> bool:
    return isinstance(definition, type) and isinstance(module, definition)
