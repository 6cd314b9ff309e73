"""What has changed since a run was made: the config files that its command reads, and attnlab's code."""

from functools import lru_cache
from typing import Any

from attnlab.analysis.tables.wording import Message
from attnlab.config.compose import Composed, ConfigComposer, conf_stamp
from attnlab.config.overrides import GROUPS, config_keys, written
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.runs.stored_run import StoredRun
from attnlab.source.counted import is_current


def lost_settings(overrides: list[str], run: StoredRun) -> list[str]:
    """The arguments that `overrides` need today to give the settings of `run`, because a recipe or default changed."""
    composed = _composed(overrides)
    if not composed or run.config.get("init_from") or run.config.get("distill.teacher"):
        return []
    if composed.config.corpus.title != run.config.get("corpus.title"):  # no key can bring another corpus back
        return []
    # The device decides the precision.
    left_alone = {"seed", "train.precision", *(argument.partition("=")[0] for argument in overrides)}
    lost = []
    for setting in settings(composed.config):
        key = setting.key
        then = run.config.get(key, setting.default)
        has_changed = setting.rule.identity and key not in left_alone and then != setting.value
        if has_changed and (run.uses(key) or key not in run.config):
            lost.append(f"{key}={written(then)}")
    return lost


def idle_keys(overrides: list[str], run: StoredRun) -> set[str]:
    """The typed keys that have no effect on this run. A command in which one has no effect at all is refused."""
    composed = _composed(overrides)
    asked = composed.asked if composed else {}
    idle = {name.partition("=")[0] for name, why in asked.items() if why}
    typed = {argument.partition("=")[0] for argument in overrides}
    return idle | {key for key in typed if key.startswith(("model.", "optimizer.")) and not run.uses(key)}


def study_grid(overrides: list[str]) -> dict[str, list[Any]]:
    """The values that the study in `overrides` sweeps today."""
    try:
        study = (
            _composer(conf_stamp())
            .files([argument for argument in overrides if argument.startswith("study=")])
            .get("study")
            or {}
        )
    except UserError:
        return {}
    return dict(study.get("grid") or {}) | {"variant": list(study.get("variants") or ())}


def has_current_code(runs: list[StoredRun]) -> bool:
    """Whether some of the runs were made with attnlab's code as it is now."""
    return any(is_current(run.record["code"].get("files") or {}) for run in runs)


def code_change(runs: list[StoredRun]) -> Message | None:
    """None if some of the runs were made with the code that is in place."""
    if not any(run.record["code"].get("files") for run in runs) or has_current_code(runs):
        return None
    commits = {(run.record.get("environment") or {}).get("commit") for run in runs}
    latest = (max(runs, key=lambda run: run.started).record.get("environment") or {}) if None not in commits else {}
    if len({run.code for run in runs}) > 1 or not latest or latest.get("edited"):
        return Message("code changed")
    return Message("code changed since", {"commit": str(latest["commit"])[:12]})


def _composed(overrides: list[str]) -> Composed | None:
    """None if they need a plugin's part or the user's own config files."""
    return _compose(tuple(argument for argument in overrides if not argument.startswith("seed=")), conf_stamp())


@lru_cache(maxsize=4096)
def _compose(overrides: tuple[str, ...], stamp: int) -> Composed | None:
    if any(argument.startswith("--config-dir") for argument in overrides):
        return None
    known = {key for key in (*config_keys(), *GROUPS) if not key.startswith(("sweep.", "plugins"))}
    try:
        return _composer(stamp).compose([argument for argument in overrides if argument.partition("=")[0] in known])
    except UserError:
        return None


@lru_cache(maxsize=1)
def _composer(stamp: int) -> ConfigComposer:
    """Reading a run executes no plugin and opens no other model."""
    return ConfigComposer()
