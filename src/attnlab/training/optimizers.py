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
    layers = [each for each in model.modules() if isinstance(each, nn.Linear | nn.LSTM) and each is not model.head]
    hidden = {parameter for layer in layers for parameter in layer.parameters()}
    matrices = [each for each in model.parameters() if each.ndim == 2]
    rest = {"params": [each for each in model.parameters() if each.ndim != 2], "weight_decay": 0.0}
    if model.config.mup_width and config.lr:
        # Yang et al. 2022: hidden matrices learn at rate / m. AdamW decays by rate * weight_decay, which is kept.
        inner, outer = ([each for each in matrices if (each in hidden) == wanted] for wanted in (True, False))
        ratio = model.config.width_ratio
        slower = {"params": inner, "lr": config.lr / ratio, "weight_decay": config.weight_decay * ratio}
        return [{"params": outer, "weight_decay": config.weight_decay}, slower, rest]
    for_muon = {"is_hidden": [each in hidden for each in matrices], "textbook": model.config.kernels == "textbook"}
    return [{"params": matrices, "weight_decay": config.weight_decay, **for_muon}, rest]


def outside_mup(model: Model) -> list[str]:
    """Matrices whose role is unknown, so that their learning rate is not scaled with the width."""
    modules = (each for each in model.named_modules() if not type(each[1]).__module__.startswith("attnlab."))
    return [
        f"{path}.{name}".replace(".sublayer", "")
        for path, module in modules
        for name, each in module.named_parameters(recurse=False)
        if not isinstance(module, nn.Linear | nn.Embedding) and sum(n >= model.config.d_model for n in each.shape) > 1
    ]


def build_optimizers(model: Model, config: OptimizerConfig, peak: float) -> tuple[list[Optimizer], list[float]]:
    """The optimizers, and for each of their groups the factor on the scheduled rate, which the loop sets."""
    part = registry.find("optimizer.name", config.name)
    if model.config.mup_width and (unknown := outside_mup(model)):
        raise UserError(f"model.mup_width has no rule for the matrix {unknown[0]}. Make it an nn.Linear.")

    def build(rate: float) -> tuple[list[Optimizer], list[float]]:
        at_rate = replace(config, lr=rate)
        built = part.load()(parameter_groups(model, at_rate), at_rate)
        optimizers = built if isinstance(built, list) else [built]
        if not all(isinstance(each, Optimizer) for each in optimizers):
            raise UserError(f"{part.file}, line {part.line}: {part} must return a torch optimizer.")
        return optimizers, [float(group.get("lr", rate)) for each in optimizers for group in each.param_groups]

    (optimizers, rates), (_, doubled) = build(peak), build(2 * peak)
    if rates == doubled and len(set(rates)) == 1:  # the function gave no rate, so this is the optimizer's default
        return optimizers, [1.0] * len(rates)
    return optimizers, [rate / peak for rate in rates]


def clip_gradients(parameters: list[nn.Parameter], limit: float | None) -> Tensor:
    """Scale the gradients down if their joint norm is above the limit. Returns the norm before that."""
    at_once = not parameters[0].is_mps
    norm = nn.utils.get_total_norm([each.grad for each in parameters if each.grad is not None], foreach=at_once)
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
