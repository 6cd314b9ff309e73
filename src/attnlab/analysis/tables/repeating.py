"""What has changed since a run was made: the config files that its command reads, and attnlab's code."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from attnlab import registry
from attnlab.analysis.tables.wording import Message
from attnlab.config.compose import Composed, ConfigComposer, conf_stamp, listed
from attnlab.config.data import TOKENIZER_KEYS
from attnlab.config.overrides import GROUPS, config_keys, parse, written
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.runs.code import Code
from attnlab.runs.stored_run import PARENT_KEYS, StoredRun
from attnlab.source.counted import core_files, is_current
from attnlab.source.snapshot import once_per_snapshot


def lost_settings(overrides: list[str], run: StoredRun) -> list[str]:
    """The arguments that `overrides` need today to give the settings of `run`, because a recipe or default changed."""
    composed = _like(overrides, run)
    return settings_apart(composed, overrides, run) if composed else []


def settings_apart(composed: Composed, overrides: list[str], run: StoredRun) -> list[str]:
    """The settings of `run` that `composed` does not have, as arguments. Typed keys are taken to be right."""
    # The device decides the precision.
    left_alone = {"seed", "train.precision", *PARENT_KEYS, *(argument.partition("=")[0] for argument in overrides)}
    left_alone |= _inherited_keys(run)
    if not is_built_in("model.architecture", run.config["model.architecture"]):
        left_alone.add("model.architecture")
    lost = []
    for setting in settings(composed.config):
        key = setting.key
        then = run.config.get(key, setting.default)
        has_changed = setting.rule.identity and key not in left_alone and then != setting.value
        if has_changed and (run.uses(key) or key not in run.config):
            lost.append(f"{key}={written(then)}")
    return lost


def can_be_checked(run: StoredRun) -> bool:
    """Whether `lost_settings` can see what the run's command means today."""
    return _like(run.record["overrides"], run) is not None


def plugin_paths(run: StoredRun) -> list[str]:
    """Those that its command names, directly or through a study."""
    return typed_plugins(run.record["overrides"]) or listed(run.config.get("plugins"))


def typed_plugins(overrides: list[str]) -> list[str]:
    typed = [argument for argument in overrides if argument.startswith("plugins=")]
    with suppress(UserError):
        return listed(parse(typed[-1:])[0].value()) if typed else []
    return []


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
    codes = [run.record["code"] for run in runs]
    # Published records, and some in format 1, have only the fingerprint of all files together.
    whole = _whole_fingerprint()
    return any(is_current(code["files"]) if code.get("files") else code["fingerprint"] == whole for code in codes)


@once_per_snapshot
def _whole_fingerprint() -> str:
    return str(Code(core_files(), {}).record["fingerprint"])


def code_change(runs: list[StoredRun]) -> Message | None:
    """None if some of the runs were made with the code that is in place."""
    if not runs or has_current_code(runs):
        return None
    commits = {(run.record.get("environment") or {}).get("commit") for run in runs}
    latest = (max(runs, key=lambda run: run.started).record.get("environment") or {}) if None not in commits else {}
    if len({run.code for run in runs}) > 1 or not latest or latest.get("edited"):
        return Message("code changed")
    return Message("code changed since", {"commit": str(latest["commit"])[:12]})


def _like(overrides: list[str], run: StoredRun) -> Composed | None:
    """Built-in parts stand in for a plugin's, because the recipes do not depend on them."""
    kept = []
    for argument in overrides:
        key = argument.partition("=")[0]
        is_part = key in registry.KEYS and key.startswith(("model.", "optimizer."))
        if key == "model" and not is_built_in("model.architecture", run.config["model.architecture"]):
            kept.append("model=decoder")
        elif not is_part or key not in run.config or is_built_in(key, run.config[key]):
            kept.append(argument)
    composed = _composed(kept)
    is_same_corpus = composed and composed.config.corpus.title == run.config.get("corpus.title")
    return composed if is_same_corpus else None  # no key can bring another corpus back


def is_built_in(key: str, value: object) -> bool:
    parts = registry.parts(key)
    return all(name in parts and parts[name].is_builtin for name in re.split("[+/]", str(value)))


def _inherited_keys(run: StoredRun) -> set[str]:
    """Those that an earlier model decides, and no recipe."""
    if run.config.get("init_from"):
        return {*TOKENIZER_KEYS, *(key for key in run.config if key.startswith("model."))}
    return set(TOKENIZER_KEYS) if run.config.get("distill.teacher") else set()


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
