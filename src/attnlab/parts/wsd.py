"""The warmup-stable-decay schedule (Hu et al. 2024, "MiniCPM"), with a linear decay."""

from attnlab.config.schema import OptimizerConfig
from attnlab.registry import option, register
from attnlab.training.schedule import above_floor


@register(
    "optimizer.schedule",
    "wsd",
    wsd_decay=option(0.2, "Fraction of the steps, at the end, in which the learning rate decays", above=0, at_most=1),
)
def wsd(step: int, steps: int, config: OptimizerConfig) -> float:
    """As in `linear`, the rate would reach its floor one step after the last, so no step is wasted."""
    if step <= config.warmup:
        return step / config.warmup
    decay_steps = max(1, min(round(config.wsd_decay * steps), steps - config.warmup))
    return above_floor(min(1, (steps + 1 - step) / decay_steps), config)
