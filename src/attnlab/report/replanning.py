"""Whether some config files still give the settings of a run. Its plugins are not executed for that."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attnlab import registry
from attnlab.analysis.tables.repeating import is_built_in, settings_apart
from attnlab.config.compose import ConfigComposer, loader_for
from attnlab.config.files import ChosenFiles, ConfigFiles
from attnlab.config.overlays import Overlay
from attnlab.config.overrides import GROUPS, parse, written
from attnlab.config.setting import flatten
from attnlab.errors import UserError
from attnlab.runs.own_config import own_texts
from attnlab.runs.stored_run import RULES, StoredRun, hashable


def files_that_plan(texts: dict[str, str], overrides: list[str], run: StoredRun) -> list[str] | None:
    """The names of those `texts` that the command reads. None unless it then plans the settings of `run`."""
    arguments = [argument for argument in overrides if not argument.startswith(("-", "seed=", "sweep.", "hydra"))]
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        composer = ConfigComposer(loader_for(folder))
        files = composer.config_files = _WithoutPlugins(composer.loader)
        try:
            groups = [argument for argument in arguments if composer.is_group(argument.partition("=")[0])]
            typed = {argument.key_or_group: argument.value() for argument in parse(arguments)}
            typed = {key: value for key, value in typed.items() if key not in GROUPS}
            kept = [f"{key}={written(value)}" for key, value in _built_in(typed).items()]
            composed = composer.compose([*groups, *kept])
        except UserError:
            return None
    # What only a plugin understands is compared as it is written.
    chosen = files.whole
    variant = flatten((chosen.study.get("variants") or {}).get(str(typed.get("variant"))) or {})
    values = {key: value for overlay in chosen.corpus + chosen.others for key, value in overlay.values.items()}
    values |= typed | variant | chosen.ablation
    of_plugins = {key: value for key, value in values.items() if _needs_plugin(key, value)}
    if any(hashable(value) != run.config[key] for key, value in of_plugins.items() if key in run.config):
        return None
    if any(key not in RULES and key not in values for key in run.settings if key in run.config):
        return None
    if settings_apart(composed, [*arguments, *of_plugins], run):
        return None
    return list(own_texts(composed.texts))


class _WithoutPlugins(ConfigFiles):
    """Leaves out the keys and the parts that plugins add. `whole` is the latest choice with them."""

    whole: ChosenFiles

    def chosen(self, groups: list[str]) -> ChosenFiles:
        self.whole = whole = super().chosen(groups)
        variants = {name: _built_in(flatten(keys or {})) for name, keys in (whole.study.get("variants") or {}).items()}
        return replace(
            whole,
            corpus=_built_in_overlays(whole.corpus),
            others=_built_in_overlays(whole.others),
            study=whole.study | {"variants": variants},
            ablation=_built_in(whole.ablation),
        )


def _built_in_overlays(overlays: list[Overlay]) -> list[Overlay]:
    return [replace(overlay, values=_built_in(overlay.values)) for overlay in overlays]


def _built_in(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if not _needs_plugin(key, value)}


def _needs_plugin(key: str, value: Any) -> bool:
    if not key.startswith(("model.", "optimizer.")):
        return False
    if key in registry.KEYS and value is not None:
        return not is_built_in(key, value)
    return key not in RULES
