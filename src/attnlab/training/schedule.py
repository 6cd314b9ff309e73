"""The learning rate as a pure function of the step. A schedule returns a share of the peak, for step 1 to `steps`."""

import math

from attnlab import registry
from attnlab.config.schema import OptimizerConfig
from attnlab.registry import declare, register

BASE_WIDTH = 128
BASE_STEPS = 800
FEWEST_STEPS = 100  # shorter runs get no higher rate


def peak_rate(config: OptimizerConfig, d_model: int) -> float:
    """Without `lr`, `inverse_sqrt` gives the paper's d_model^-0.5 * min(step^-0.5, step * warmup^-1.5)."""
    return config.lr or float((d_model * max(config.warmup, 1)) ** -0.5)


def learning_rate(step: int, steps: int, config: OptimizerConfig, d_model: int) -> float:
    share = registry.find("optimizer.schedule", config.schedule).load()(step, steps, config)
    if config.lr_follows_budget:
        share *= budget_factor(steps, d_model)
    return peak_rate(config, d_model) * float(share)


def budget_factor(steps: int, d_model: int) -> float:
    """The best rate falls slowly as the model gets wider and the run gets longer."""
    return float((BASE_WIDTH / d_model) ** 0.5 * (BASE_STEPS / max(steps, FEWEST_STEPS)) ** 0.25)


@register("optimizer.schedule", "constant")
@declare(ignores=("optimizer.final_lr_ratio",))
def constant(step: int, steps: int, config: OptimizerConfig) -> float:
    return step / config.warmup if step <= config.warmup else 1.0


@register("optimizer.schedule", "linear")
def linear(step: int, steps: int, config: OptimizerConfig) -> float:
    if step <= config.warmup:
        return step / config.warmup
    return above_floor(1 - progress(step, steps, config), config)


@register("optimizer.schedule", "cosine")
def cosine(step: int, steps: int, config: OptimizerConfig) -> float:
    if step <= config.warmup:
        return step / config.warmup
    return above_floor((1 + math.cos(math.pi * progress(step, steps, config))) / 2, config)


@register("optimizer.schedule", "inverse_sqrt")
@declare(ignores=("optimizer.final_lr_ratio",))
def inverse_sqrt(step: int, steps: int, config: OptimizerConfig) -> float:
    return step / config.warmup if step <= config.warmup else math.sqrt(max(config.warmup, 1) / step)


def progress(step: int, steps: int, config: OptimizerConfig) -> float:
    """0 just after the warm-up. It would reach 1 one step after the last, so no step is wasted at a rate of 0."""
    return (step - 1 - config.warmup) / (steps - config.warmup)


def above_floor(share: float, config: OptimizerConfig) -> float:
    return config.final_lr_ratio + (1 - config.final_lr_ratio) * share
