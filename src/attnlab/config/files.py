"""The config files. Hydra says which files a command chooses, and in which order. Each file becomes one overlay."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from attnlab.config.names import with_quoted_names
from attnlab.config.overlays import RIVALS, Overlay
from attnlab.config.overrides import config_keys
from attnlab.config.setting import flatten, nest
from attnlab.errors import UserError
from attnlab.messages import shown

HYDRA_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError)
PRIMARY = "config"


class CompositionError(UserError):
    """The files and arguments do not fit together. It stops a whole sweep, where a failed check skips one cell."""


def explain(error: BaseException) -> str:
    """Hydra's message without its list of search paths."""
    text = str(error) or str(error.__cause__)
    return "The configuration cannot be composed. " + text.partition("Config search path:")[0].strip()


@dataclass(frozen=True)
class ChosenFiles:
    corpus: list[Overlay]  # the defaults, then the corpus's recipe
    others: list[Overlay]
    study: dict[str, Any]  # what the files keep under `study:`
    ablation: dict[str, Any]  # what they keep under `ablation:`, by dotted key
    texts: dict[str, str]  # of the files, by a name such as "study/heads.yaml"


class ConfigFiles:
    """Each choice of groups is looked up once, however many cells share it. The loaded plugins' keys are part of it."""

    def __init__(self, loader: ConfigLoader) -> None:
        self.loader = loader
        self._chosen: dict[tuple[str, ...], ChosenFiles] = {}
        self._contents: dict[tuple[str, ...], dict[str, Any]] = {}
        self._texts: dict[str, str] = {}  # as they were when their contents were read

    def chosen(self, groups: list[str]) -> ChosenFiles:
        choice = (*groups, *config_keys())
        if choice not in self._chosen:
            try:
                self._chosen[choice] = self._look_up(groups)
            except HYDRA_ERRORS as error:
                raise CompositionError(explain(error)) from error
        return self._chosen[choice]

    def content(self, name: str) -> dict[str, Any]:
        """Of a file such as "study/heads". It is empty if there is no such file."""
        known = (name, *config_keys())
        if known not in self._contents:
            sources = [source for source in self.loader.get_sources() if source.is_config(name)]
            if name == PRIMARY:  # the user's folder may hold the config.yaml of another project
                sources = sources[:1]
            paths = [_path(source, name) for source in sources if source.scheme() == "file"]
            _check_unique(paths)
            if paths:
                self._texts[name] = paths[0].read_text(encoding="utf-8")
            self._contents[known] = _merged([_read(source, name) for source in reversed(sources)])
        return self._contents[known]

    def _look_up(self, groups: list[str]) -> ChosenFiles:
        overlays, studies, ablations = [], [], []
        for entry in self.loader.compute_defaults_list(PRIMARY, groups, RunMode.RUN).defaults:
            name = str(entry.config_path)
            if name.startswith("hydra/"):
                continue
            content = self.content(name)
            tree = nest({entry.package: content}) if entry.package else dict(content)
            tree.pop("hydra", None)
            studies.append(tree.pop("study", None) or {})
            ablations.append(tree.pop("ablation", None) or {})
            overlays.append(Overlay(name, flatten(tree), is_from_file=True))
            _check_rivals(overlays[-1])
        end = max(index for index, overlay in enumerate(overlays, 1) if overlay.origin.startswith((PRIMARY, "data/")))
        texts = {
            file_name(overlay.origin): self._texts[overlay.origin]
            for overlay in overlays
            if overlay.origin in self._texts
        }
        return ChosenFiles(overlays[:end], overlays[end:], _merged(studies), flatten(_merged(ablations)), texts)


def file_name(name: str) -> str:
    return f"{name.removesuffix('.yaml')}.yaml"


def _path(source: ConfigSource, name: str) -> Path:
    return Path(source.path, file_name(name))


def _read(source: ConfigSource, name: str) -> dict[str, Any]:
    config = source.load_config(name).config  # Hydra's errors name the file
    if not OmegaConf.is_dict(config):
        raise CompositionError(f"{name}.yaml must hold keys with their values, such as `seed: 1`, but it holds a list.")
    if source.scheme() == "file":
        config = OmegaConf.create(with_quoted_names(_path(source, name).read_text(encoding="utf-8")))
    content: Any = OmegaConf.to_container(config)
    content.pop("defaults", None)
    return dict(content)


def _merged(trees: list[dict[str, Any]]) -> dict[str, Any]:
    filled = [tree for tree in trees if tree]
    if len(filled) < 2:
        return filled[0] if filled else {}
    merged: Any = OmegaConf.to_container(OmegaConf.merge(*filled))
    return dict(merged)


def _check_unique(paths: list[Path]) -> None:
    """Hydra would take attnlab's file, and pass over the user's without a word."""
    if len({path.read_text(encoding="utf-8") for path in paths}) > 1:
        raise CompositionError(f"{shown(paths[-1])} has the same name as one of attnlab's own files. Rename your file.")


def _check_rivals(overlay: Overlay) -> None:
    given = [key for key in RIVALS if overlay.values.get(key) is not None]
    for key in given:
        both = [rival for rival in RIVALS[key] if rival in given]
        if both:
            raise CompositionError(f"{overlay.origin}.yaml sets both {key} and {both[0]}. Keep only one of them.")
