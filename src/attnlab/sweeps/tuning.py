"""`sweep.tune`: the values that may be tried for a row."""

from collections.abc import Iterator
from typing import Any

from attnlab.config.build import show
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.errors import UserError, suggest
from attnlab.runs.stored_sweep import MATCHED, Trials
from attnlab.sweeps.grid import takes_effect
from attnlab.sweeps.matching import Compose
from attnlab.verdicts.tuning import MOST_VALUES


def check_tuned_key(key: str, config: RunConfig, swept: tuple[str, ...], is_matched: bool) -> None:
    valid = [setting.key for setting in settings(config) if setting.rule.identity and setting.key != "seed"]
    if key not in valid:
        numbers = [setting.key for setting in settings(config) if setting.key in valid and _is_positive(setting.value)]
        raise UserError(f"sweep.tune={key} is not a setting that can be tuned. {suggest(key, numbers)}")
    if key in swept:
        raise UserError(
            f"sweep.tune={key} names a key that is also swept. Give {key} one value to start from, or leave out "
            "sweep.tune."
        )
    value = next(setting.value for setting in settings(config) if setting.key == key)
    if is_matched and key in MATCHED:
        raise UserError(f"sweep.tune={key} names a key that sweep.match may change. Leave out one of the two.")
    if is_matched and type(value) is int and key.startswith(("model.", "data.")):
        raise UserError(
            f"sweep.tune={key} could change a row's size after sweep.match has set it. Leave one of them out."
        )


def plan_trials(key: str, compose: Compose) -> Trials | str:
    """The row's own value with its valid halves and doubles, or the reason why the row cannot be tuned."""
    start = next((setting.value for setting in settings(compose({}).config) if setting.key == key), None)
    composed = compose({key: start})
    if not takes_effect(composed, key):
        return str(composed.asked[f"{key}={show(start)}"])
    if not _is_positive(start):
        return f"its value is {show(start)}, and only a positive number can be halved and doubled"
    assert start is not None
    values = sorted([*_steps(key, start, 0.5, compose), start, *_steps(key, start, 2, compose)])
    return Trials(values, start, {}) if len(values) > 1 else f"neither half nor twice {show(start)} is valid"


def _steps(key: str, value: float, factor: float, compose: Compose) -> Iterator[float]:
    for _ in range(MOST_VALUES):
        value = int(value * factor) if isinstance(value, int) else value * factor
        try:
            compose({key: value})
        except UserError:
            return
        if value > 0:
            yield value


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and value > 0
