"""How the layers' weights start. The chosen function is called on every module inside the layers and the switches."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.registry import declare, register

Starts = dict[nn.Module, Tensor]  # for each module, the state of the random generator when it made its parameters
Mark = tuple[type, str, int]  # equal for parameters that have the same role and the same values


@torch.no_grad()
def initialise(layers: nn.Module, config: ModelConfig, starts: Starts) -> None:
    """`model.init` replaces PyTorch's default values. A value that a part has chosen is kept."""
    part = registry.find("model.init", config.init)
    has_no_values = any(parameter.is_meta for parameter in layers.parameters())  # built only to count them
    if part.trait("changes_nothing") or has_no_values:
        return
    chosen = [(parameter, parameter.clone()) for parameter in chosen_by_parts(layers, starts)]
    layers.apply(part.with_options(config))
    if config.mup_width and part.trait("ignores_width"):  # the others shrink with 1 / sqrt(width) by themselves
        for module in layers.modules():
            if isinstance(module, nn.Linear):
                module.weight /= config.width_ratio**0.5
    for parameter, value in chosen:
        parameter.copy_(value)


@contextmanager
def noting_default_starts() -> Iterator[Starts]:
    """Inside, each new module leaves what is needed to draw its default values again."""
    starts: Starts = {}

    def note(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        starts.setdefault(module, torch.get_rng_state())

    with register_module_parameter_registration_hook(note):
        yield starts


def chosen_by_parts(layers: nn.Module, starts: Starts) -> Iterator[nn.Parameter]:
    """The parameters whose values are not those of a new PyTorch layer, or of a copy of one."""
    defaults = {mark for module, start in starts.items() for mark in default_marks(module, start)}
    for module in layers.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if mark_of(module, name, parameter) not in defaults:
                yield parameter


def default_marks(module: nn.Module, start: Tensor) -> list[Mark]:
    """Draws the module's default values again. Only PyTorch's own layers, such as nn.Linear, have such values."""
    reset = getattr(type(module), "reset_parameters", None)
    if reset is None or not reset.__module__.startswith("torch."):
        return []
    before = [(parameter, parameter.clone()) for parameter in module.parameters()]
    with torch.random.fork_rng([]):
        torch.set_rng_state(start)
        reset(module)
    marks = [mark_of(module, name, parameter) for name, parameter in module.named_parameters(recurse=False)]
    for parameter, value in before:
        parameter.copy_(value)
    return marks


def mark_of(module: nn.Module, name: str, parameter: Tensor) -> Mark:
    return type(module), name, hash(parameter.detach().cpu().flatten().view(torch.uint8).numpy().tobytes())


@register("model.init", "pytorch")
@declare(covers_mup=True, changes_nothing=True)
def pytorch(module: nn.Module) -> None:
    """Each module keeps its own start."""


@register("model.init", "xavier")
@declare(covers_mup=True)
def xavier(module: nn.Module) -> None:
    if isinstance(module, nn.Linear):
        nn.init.xavier_uniform_(module.weight)
    zero_bias(module)


@register("model.init", "normal")
@declare(covers_mup=True, ignores_width=True)
def normal(module: nn.Module) -> None:
    if isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, std=0.02)  # as in GPT-2
    zero_bias(module)


@register("model.init", "zero_output")
@declare(covers_mup=True, needs_residual=True)
def zero_output(module: nn.Module) -> None:
    """Each layer starts as the identity."""
    output = getattr(module, "output", None)
    if isinstance(output, nn.Linear | nn.Conv1d):
        nn.init.zeros_(output.weight)
    zero_bias(module)


def zero_bias(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Conv1d) and module.bias is not None:
        nn.init.zeros_(module.bias)
