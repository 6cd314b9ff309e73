"""The parameter groups that every optimizer gets, and AdamW, Adam and SGD."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from attnlab import registry
from attnlab.config.schema import OptimizerConfig
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.registry import declare, register

Groups = list[dict[str, Any]]


def parameter_groups(model: Model, config: OptimizerConfig) -> Groups:
    """The matrices, which decay, and the rest. `is_hidden` tells a layer's matrix from an embedding or the head."""
    layers = [module for module in model.modules() if isinstance(module, nn.Linear | nn.LSTM)]
    head = model.output_layer()
    hidden = {parameter for layer in layers if layer is not head for parameter in layer.parameters()}
    matrices = [parameter for parameter in model.parameters() if parameter.ndim == 2]
    rest = {"params": [parameter for parameter in model.parameters() if parameter.ndim != 2], "weight_decay": 0.0}
    if model.config.mup_width and config.lr:
        # Yang et al. 2022: hidden matrices learn at rate / m. AdamW decays by rate * weight_decay, which is kept.
        inner = [matrix for matrix in matrices if matrix in hidden]
        outer = [matrix for matrix in matrices if matrix not in hidden]
        ratio = model.config.width_ratio
        slower = {"params": inner, "lr": config.lr / ratio, "weight_decay": config.weight_decay * ratio}
        return [{"params": outer, "weight_decay": config.weight_decay}, slower, rest]
    for_muon = {
        "is_hidden": [matrix in hidden for matrix in matrices],
        "textbook": model.config.kernels == "textbook",
    }
    return [{"params": matrices, "weight_decay": config.weight_decay, **for_muon}, rest]


def with_names(groups: Groups, model: Model) -> Groups:
    """Gives each group `param_names`, as torch does."""
    names = {parameter: name for name, parameter in model.named_parameters()}
    for group in groups:
        group["param_names"] = [names.get(parameter, "") for parameter in group["params"]]
    return groups


def outside_mup(model: Model) -> list[str]:
    """Matrices whose role is unknown, so that their learning rate is not scaled with the width."""
    unknown = []
    for path, module in model.named_modules():
        if type(module).__module__.startswith("attnlab.") or isinstance(module, nn.Linear | nn.Embedding):
            continue
        for name, parameter in module.named_parameters(recurse=False):
            wide_axes = [size for size in parameter.shape if size >= model.config.d_model]
            if len(wide_axes) > 1:
                unknown.append(f"{path}.{name}".replace(".sublayer.", "."))
    return unknown


def build_optimizers(model: Model, config: OptimizerConfig, peak: float) -> tuple[list[Optimizer], list[float]]:
    """The optimizers, and for each of their groups the factor on the scheduled rate, which the loop sets."""
    unknown = outside_mup(model) if model.config.mup_width else []
    if unknown:
        raise UserError(f"model.mup_width has no rule for the matrix {unknown[0]}. Make it an nn.Linear.")
    optimizers = _build(model, replace(config, lr=peak))
    rates = _rates(optimizers, peak)
    doubled = _rates(_build(model, replace(config, lr=2 * peak)), 2 * peak)
    if rates == doubled and len(set(rates)) == 1:  # the function gave no rate, so this is the optimizer's default
        return optimizers, [1.0] * len(rates)
    return optimizers, [rate / peak for rate in rates]


def groups_of(optimizers: list[Optimizer]) -> Groups:
    return [group for optimizer in optimizers for group in optimizer.param_groups]


def _rates(optimizers: list[Optimizer], default: float) -> list[float]:
    return [float(group.get("lr", default)) for group in groups_of(optimizers)]


def _build(model: Model, config: OptimizerConfig) -> list[Optimizer]:
    part = registry.find("optimizer.name", config.name)
    try:
        built = part.load()(with_names(parameter_groups(model, config), model), config)
    except ValueError as error:
        if "with/without names" not in str(error):
            raise
        # The function has added a group of its own, and torch wants names in all groups or in none.
        built = part.load()(parameter_groups(model, config), config)
    optimizers = built if isinstance(built, list) else [built]
    if not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
        raise UserError(f"{part.file}, line {part.line}: {part} must return a torch optimizer.")
    with_names(groups_of(optimizers), model)  # the function may have divided the parameters in another way
    return optimizers


def clip_gradients(parameters: list[nn.Parameter], limit: float | None) -> Tensor:
    """Scale the gradients down if their joint norm is above the limit. Returns the norm before that."""
    at_once = not parameters[0].is_mps
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    norm = nn.utils.get_total_norm(gradients, foreach=at_once)
    if limit and not (norm.is_cpu and norm < limit):  # on a GPU, reading the norm would make the program wait
        nn.utils.clip_grads_with_norm_(parameters, limit, norm, foreach=at_once)
    return norm


@register("optimizer.name", "adamw")
@declare(ignores=("optimizer.momentum",), covers_mup=True)
def adamw(groups: Groups, config: OptimizerConfig) -> Optimizer:
    return AdamW(groups, config.lr or 0, betas=(config.beta1, config.beta2), eps=config.eps, fused=True)


@register("optimizer.name", "adam")
@declare(ignores=("optimizer.momentum",), covers_mup=True, decays_in_gradient=True)
def adam(groups: Groups, config: OptimizerConfig) -> Optimizer:
    return Adam(groups, config.lr or 0, betas=(config.beta1, config.beta2), eps=config.eps, fused=True)


@register("optimizer.name", "noam")
@declare(ignores=("optimizer.momentum",), derives_lr=True)
def noam(groups: Groups, config: OptimizerConfig) -> Optimizer:
    """Adam, with a peak rate that may follow from the model's width."""
    return adam(groups, config)


@register("optimizer.name", "sgd")
@declare(ignores=("optimizer.beta1",))
def sgd(groups: Groups, config: OptimizerConfig) -> Optimizer:
    return SGD(groups, config.lr or 0, momentum=config.momentum)
