"""Composing a run's config, with what it takes from outside the config files: plugins and earlier models."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from hydra.core.config_loader import ConfigLoader

from attnlab.config.compose import Composed, ConfigComposer, Parent, listed, store_schema
from attnlab.config.files import HYDRA_ERRORS
from attnlab.config.overrides import GROUPS, parse, prepare, written
from attnlab.config.schema import RunConfig
from attnlab.messages import shown
from attnlab.runs import plugins
from attnlab.runs.inherit import parent
from attnlab.runs.origin import StoredModel, find_model
from attnlab.source.snapshot import take_snapshot


class Composer(ConfigComposer):
    """One per command. It reads attnlab's source and each plugin once."""

    def __init__(self, loader: ConfigLoader | None = None) -> None:
        plugins.stop_if_loading()
        take_snapshot()
        super().__init__(loader)
        self._plugins: dict[tuple[str, ...], tuple[plugins.Plugin, ...]] = {}
        self._models: dict[tuple[str, ...], StoredModel] = {}

    def prepare(self, arguments: list[str]) -> list[str]:
        """Check and quote typed arguments. The plugins are loaded first, because they add keys."""
        self.load_named_plugins(arguments)
        return [prepare(argument) for argument in arguments]

    def load_named_plugins(self, arguments: list[str]) -> tuple[plugins.Plugin, ...]:
        return self.load_plugins(self._named_plugins(arguments))

    def compose(self, overrides: list[str]) -> Composed:
        named = self._named_plugins(overrides)
        loaded = self.load_plugins(named)
        composed = super().compose(overrides)
        if len(loaded) == len(set(named)):
            return composed
        # The user imported a plugin, and the command that repeats the run must name it.
        others = [override for override in composed.overrides if not override.startswith("plugins=")]
        paths = [str(shown(plugin.path)) for plugin in loaded]
        return replace(composed, overrides=(*others, f"plugins={written(paths)}"))

    def load_plugins(self, paths: list[str]) -> tuple[plugins.Plugin, ...]:
        if tuple(paths) not in self._plugins:
            self._plugins[tuple(paths)] = plugins.load_plugins(paths)
        plugins.activate(self._plugins[tuple(paths)])
        store_schema()
        return self._plugins[tuple(paths)]

    def inherit(self, values: dict[str, Any], chosen: dict[str, Any]) -> list[Parent]:
        keys = [key for key in ("distill.teacher", "init_from") if values[key] is not None]
        return [parent(key, self._model(str(values[key]), values), values, chosen) for key in keys]

    def _model(self, reference: str, values: dict[str, Any]) -> StoredModel:
        """Opened once, because that reads all of its weights."""
        output_dir = str(values["output_dir"])
        known = (reference, output_dir, *listed(values["plugins"]))
        if known not in self._models:
            self._models[known] = find_model(reference, output_dir)
        return self._models[known]

    def _named_plugins(self, arguments: list[str]) -> list[str]:
        """The typed ones, else those of a chosen file, such as a study. Composing that file may need them."""
        typed = [argument for argument in arguments if argument.startswith("plugins=")]
        if typed:
            return listed(parse([prepare(typed[-1])])[0].value())
        groups = [argument for argument in arguments if argument.partition("=")[0] in GROUPS]
        for group in reversed(groups):
            with suppress(*HYDRA_ERRORS, OSError):  # composing explains what is wrong with the file
                paths = listed(self.config_files.content(group.replace("=", "/", 1)).get("plugins"))
                if paths:
                    return paths
        return []


def compose_run(overrides: list[str]) -> RunConfig:
    composer = Composer()
    return composer.compose(composer.prepare(overrides)).config
