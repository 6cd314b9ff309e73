"""The self-check's experiments. Each runs a model in two ways that must agree, and names the module that differs."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.errors import UserError
from attnlab.model.base import PADDING, Model
from attnlab.model.inspection import count_parameters
from attnlab.model.layers import Residual, Stack
from attnlab.runs.plugins import users_traceback
from attnlab.tasks.base import Task
from attnlab.training.machine import CPU, seed_everything
from attnlab.training.weights import loose_state, set_loose_state

LONGEST = 256  # tokens per input
WORK = 1e9  # parameters times tokens, for the thorough search for a leak
# As a share of the largest value. Equal shapes round alike, so the test for a leak can be the stricter one.
LEAK, ROUNDING = 5e-5, 2e-3

Trace = dict[str, Tensor]  # each watched module's output, in the order in which they ran


class Experiments:
    def __init__(self, task: Task, model: Model) -> None:
        self.task, self.model = task, model
        self.length = min(max(task.max_length, 2), LONGEST)
        self.source: tuple[Tensor, ...] = (self.tokens(),) if task.has_source else ()
        self.target, self.state = self.tokens(), loose_state(model)

    def tokens(self) -> Tensor:
        return torch.randint(PADDING + 1, self.task.tokenizer.size, (2, self.length))

    def try_out(self) -> None:
        """A wrong signature or a wrong result fails inside attnlab, so the traceback would not show the user's file."""
        try:
            self.trace(partial(self.model, *self.source, self.target))
        except UserError:
            raise
        except Exception as error:
            if not self.task.config.plugin_parts or users_traceback(error):
                raise
            raise UserError(f"{self.running} failed. {type(error).__name__}: {error}") from error

    def sees_the_future(self, thorough: bool) -> str | None:
        """Change one text from some position on. In training mode too, where a batch norm reads every position."""
        length, size = self.length, self.task.tokenizer.size
        cuts = [*dict.fromkeys(each for each in (1, length - 1, length // 2, 3, *range(length)) if 0 < each < length)]
        affordable = max(4, int(WORK / (count_parameters(self.model) * length)))
        others = (self.target[0] + torch.randint(size - 2, (length,))) % (size - 1) + 1 if size > 2 else self.target[0]
        for training, count in ((False, affordable if thorough else 4), (True, 4)):
            before = self.trace(partial(self.model, *self.source, self.target), training)
            for cut in cuts[:count]:
                changed = self.target.clone()
                changed[0, cut:] = others[cut:]
                after = self.trace(partial(self.model, *self.source, changed), training)
                if module := _first_difference(before, after, (0, slice(cut)), LEAK):
                    return module
        return None

    def differs_with_cache(self) -> str | None:
        """Read a prompt, swap the two texts as beam search might, and go on token by token."""
        swap, whole = torch.tensor([1, 0]), self.trace(partial(self.model, *self.source, self.target))

        def in_steps(prompt: int, end: int) -> Tensor:
            state = self.model.start(*(each[swap] for each in self.source))
            first = self.model.step(self.target[swap, :prompt], state)
            state.select(swap)
            rest = [self.model.step(self.target[:, [index]], state) for index in range(prompt, end)]
            return torch.cat([first[swap], *rest], dim=1)

        for prompt in dict.fromkeys((1, max(1, self.length - 4))):
            end = min(prompt + 6, self.length)
            try:
                steps = self.trace(partial(in_steps, prompt, end), first_rows=swap)
            except Exception as error:  # such as a convolution that is wider than the one token it gets
                return f"{self.running} (it raises {type(error).__name__})"
            decoder = {name: each for name, each in whole.items() if not name.startswith("encoder")}
            if module := _first_difference(decoder, steps, (slice(None), slice(end)), ROUNDING):
                return module
        return None

    def depends_on_padding(self) -> str | None:
        """Padding at the end of a causal model's own text is in the future, so this is for encoders."""
        if self.model.causal and not self.source:
            return None
        text, *rest = (*self.source, self.target)
        real = max(1, self.length // 2)
        padded = text.masked_fill(torch.arange(self.length) >= real, PADDING)
        with_padding = self.trace(partial(self.model, padded, *rest))
        try:
            alone = self.trace(partial(self.model, text[:, :real], *rest))
        except Exception as error:
            return f"{self.running} (it raises {type(error).__name__} on a shorter text)"
        return _first_difference(alone, with_padding, (slice(None), slice(real)), ROUNDING)

    def ignored_hook(self) -> str | None:
        """A hook has an effect if spoiling what it returns spoils the output."""
        scheme = self.task.config.part("model.pe")
        schemes = [each for stack in self.model.modules() if isinstance(stack, Stack) for each in stack.positions]
        for hook in (each for each in ("rotate", "bias") if schemes and scheme.overrides(each)):
            returned: list[Tensor | None] = []

            def spoilt(original: Callable[..., Tensor | None], *arguments: Tensor) -> Tensor | None:
                returned.append(value := original(*arguments))  # noqa: B023
                return None if value is None else value + torch.randn(value.shape)

            run = partial(self.model, *self.source, self.target)
            before = self.trace(run)
            for each in schemes:
                setattr(each, hook, partial(spoilt, getattr(each, hook)))
            after = self.trace(run)
            for each in schemes:
                delattr(each, hook)
            is_offered = not returned or any(each is not None for each in returned)
            if is_offered and not _first_difference(before, after, (), 0):
                return hook
        return None

    @torch.no_grad()
    def trace(self, run: Callable[[], Tensor], training: bool = False, first_rows: Tensor | None = None) -> Trace:
        """With the same random numbers and the same state each time. A module's outputs are joined along time."""
        outputs: dict[str, list[Tensor]] = defaultdict(list)
        self.running = "the model"

        def enter(name: str, *_: Any) -> None:
            self.running = name

        def keep(name: str, module: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
            if not isinstance(output, Tensor) or output.shape != inputs[0].shape:
                got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
                raise UserError(
                    f"{name} got the shape {tuple(inputs[0].shape)} and returned {got}. They must be equal."
                )
            outputs[name].append(output[first_rows] if first_rows is not None and not outputs[name] else output.clone())

        hooks = []
        for name, module in self._watched().items():
            hooks += [module.register_forward_pre_hook(partial(enter, name))]
            hooks += [module.register_forward_hook(partial(keep, name))]
        try:
            seed_everything(0, CPU)
            for module in self.model.train(training).modules():
                if isinstance(module, nn.Dropout):  # in an expert, later tokens would shift the masks of earlier ones
                    module.eval()
            outputs["the model"] = [run()]
        finally:
            for hook in hooks:
                hook.remove()
            set_loose_state(self.model, self.state)
        return {name: torch.cat(each, dim=1) for name, each in outputs.items()}

    def _watched(self) -> dict[str, nn.Module]:
        """The modules that take and return (B, T, D), by their names in messages."""
        config, watched = self.task.config, {}
        plugins = [part for part in config.plugin_parts if part.key.startswith("model.") and part.key != "model.init"]

        def watch(path: str, module: nn.Module, kind: nn.Module, keys: tuple[str, ...] = ()) -> None:
            own = [part for part in plugins if part.key in keys or part.definition is type(kind)]
            where = "".join(f", {part} in {part.file.name}" for part in own)
            watched[f"{path} ({type(kind).__name__}{where})"] = module

        for path, module in self.model.named_modules():
            if isinstance(module, Stack):  # its dropout comes right after the `embed` hook
                watch(f"{path}.positions", module.dropout, module.positions[0])
            if isinstance(module, Stack | Residual):
                watch(f"{path}.norm", module.norm, module.norm, ("model.norm_type",))
            if isinstance(module, Residual):
                attends = getattr(module.sublayer, "attends", False)
                inside = ("model.attention", "model.pe") if attends else ("model.activation",)
                watch(path, module.sublayer, module.sublayer, inside)
        return watched


def _first_difference(one: Trace, other: Trace, part: tuple[Any, ...], tolerance: float) -> str | None:
    """Within the given part of each output. A classifier's last output has no time axis."""
    for name in (each for each in one if each in other):
        a, b = (each[name][part] if each[name].ndim == 3 else each[name] for each in (one, other))
        scale = float(a.nan_to_num(0, 0, 0).abs().max())
        if not torch.allclose(a, b, rtol=0, atol=tolerance * scale, equal_nan=True):
            return name
    return None
