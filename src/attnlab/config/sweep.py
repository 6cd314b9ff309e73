"""The `sweep.` keys. They decide which runs a sweep makes, and never the result of a run."""

from dataclasses import dataclass

from attnlab.config.setting import setting


@dataclass(frozen=True)
class SweepConfig:
    name: str | None = setting(
        None, "The name of the sweep and of its comparison. If null, attnlab makes one", identity=False
    )
    tune: str | None = setting(
        None,
        "A key, such as `optimizer.lr`, whose best value is first chosen for each row on the validation split",
        identity=False,
    )
    match: str | None = setting(
        None,
        "Resize the model of each row until its parameters or FLOPs are within 2% of the baseline's",
        choices=("parameters", "flops"),
        identity=False,
    )
    ladder: str | None = setting(
        None,
        "A key that sets the budget, such as `train.max_steps` or `model.size`. The rows are compared at several of "
        "its values, to show whether a gain lasts",
        identity=False,
    )
    margin: float | None = setting(
        None,
        "With `seed=auto`, the smallest difference that matters. If null, the metric's default margin is used",
        above=0,
        identity=False,
    )
    max_seeds: int = setting(
        10, "With `seed=auto`, the maximum number of seeds per row", at_least=3, at_most=80, identity=False
    )
    minutes: float | None = setting(
        None,
        "Time limit of a sweep in minutes. After it, no new run starts. If null, there is no limit",
        above=0,
        identity=False,
    )
