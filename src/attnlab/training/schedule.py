"""The learning rate as a pure function of the step."""

import math

from attnlab.config.schema import OptimizerConfig


def learning_rate(step: int, total: int, config: OptimizerConfig, d_model: int) -> float:
    """For step 1 to `total`. `linear` and `cosine` would reach their floor one step later, so no step is wasted."""
    warmup = config.warmup
    # With this peak, inverse_sqrt is the paper's d_model^-0.5 * min(step^-0.5, step * warmup^-1.5).
    peak = config.lr or (d_model * max(warmup, 1)) ** -0.5
    if step <= warmup:
        return peak * step / warmup
    if config.schedule == "constant":
        return peak
    if config.schedule == "inverse_sqrt":
        return peak * math.sqrt(max(warmup, 1) / step)
    done = (step - 1 - warmup) / (total - warmup)
    left = 1 - done if config.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    return peak * (config.final_lr_ratio + (1 - config.final_lr_ratio) * left)
