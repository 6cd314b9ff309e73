"""What has changed since a run was made: the config files that its command reads, and attnlab's code."""

import os
from functools import lru_cache
from typing import Any

from attnlab.analysis.tables.wording import Message
from attnlab.config.compose import CONF, Composed, ConfigComposer
from attnlab.config.overrides import GROUPS, config_keys, written
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.runs.stored_run import StoredRun
from attnlab.source.counted import is_current


class _FilesAlone(ConfigComposer):
    """Reading a run executes no plugin and opens no other model."""

    def load_plugins(self, paths: list[str]) -> tuple[Any, ...]:
        return ()

    def inherit(self, values: dict[str, Any], chosen: dict[str, Any]) -> list[str]:
        return []


def lost_settings(overrides: list[str], run: StoredRun) -> list[str]:
    """The arguments that `overrides` need today to give the settings of `run`, because a recipe or default changed."""
    composed = _composed(overrides)
    if not composed or run.config.get("init_from") or run.config.get("distill.teacher"):
        return []
    if composed.config.corpus.title != run.config.get("corpus.title"):  # no key can bring another corpus back
        return []
    typed = {each.partition("=")[0] for each in overrides}
    return [
        f"{each.key}={written(then)}"
        for each in settings(composed.config)
        if each.rule.identity and each.key not in (*typed, "seed", "train.precision")  # the device decides the last
        if (then := run.config.get(each.key, each.default)) != each.value
        if run.uses(each.key) or each.key not in run.config
    ]


def idle_keys(overrides: list[str], run: StoredRun) -> set[str]:
    """The typed keys that have no effect on this run. A command in which one has no effect at all is refused."""
    asked = composed.asked if (composed := _composed(overrides)) else {}
    of_sections = {key for each in overrides if (key := each.partition("=")[0]).startswith(("model.", "optimizer."))}
    return {name.partition("=")[0] for name, why in asked.items() if why} | {
        key for key in of_sections if not run.uses(key)
    }


def study_grid(overrides: list[str]) -> dict[str, list[Any]]:
    """The values that the study in `overrides` sweeps today."""
    try:
        study = _composer(_stamp()).files([each for each in overrides if each.startswith("study=")]).get("study") or {}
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
    return _compose(tuple(each for each in overrides if not each.startswith("seed=")), _stamp())


@lru_cache(maxsize=4096)
def _compose(overrides: tuple[str, ...], stamp: int) -> Composed | None:
    if any(each.startswith("--config-dir") for each in overrides):
        return None
    known = {key for key in (*config_keys(), *GROUPS) if not key.startswith(("sweep.", "plugins"))}
    try:
        return _composer(stamp).compose([each for each in overrides if each.partition("=")[0] in known])
    except UserError:
        return None


@lru_cache(maxsize=1)
def _composer(stamp: int) -> _FilesAlone:
    return _FilesAlone()


def _stamp() -> int:
    """In a notebook, a config file can be edited between two calls."""
    return max(os.stat(f"{folder}/{name}").st_mtime_ns for folder, _, names in os.walk(CONF) for name in names)
