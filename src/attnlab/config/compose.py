"""Config groups and typed keys -> one checked `RunConfig`. Nothing outside this package sees a DictConfig."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from attnlab import registry
from attnlab.config.build import show
from attnlab.config.overrides import GROUPS, config_keys, parse
from attnlab.config.resolve import RIVALS, resolve
from attnlab.config.schema import RunConfig
from attnlab.config.setting import as_dict, flatten, nest, settings
from attnlab.errors import UserError, suggest

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent.parent / "conf"
HYDRA_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError)

GENERATED = {  # what `data=NAME` stands for, if a generator has no file in conf/data/
    "data": {"tokenizer": "bpe", "vocab_size": 1000},
    "corpus": {"kind": "builtin", "synthetic": True},
    "optimizer": {"lr": 2e-3},
    "train": {"max_steps": 1000, "batch_size": 32},
}
_stored_for: list[registry.Part] = []


def store_schema() -> None:
    """Tell Hydra the keys and the corpora, with those of the plugins that are loaded now."""
    if _stored_for == (parts := registry.every_part()):  # storing takes most of the time of composing a cell
        return
    _stored_for.clear()
    store = ConfigStore.instance()
    # Plain values, not the dataclass: `build` checks them with better messages, and takes 1e5 for a whole number.
    store.store("schema", nest({each.key: each.value for each in settings(RunConfig())}) | {"corpus": {}})
    store.repo.pop("data", None)
    for name, part in registry.parts("data").items():
        if not (CONF / "data" / f"{name}.yaml").exists():
            own = {"data": {"name": name}, "corpus": {"title": name}}
            store.store(name, OmegaConf.merge(GENERATED, own), group="data", package="_global_")
        elif not part.is_builtin:
            raise UserError(f"{part.file}, line {part.line}: The name {part} is taken by attnlab. Choose another name.")
    _stored_for.extend(parts)


def loader_for(config_dir: str | None) -> ConfigLoader:
    """For attnlab's own config files, and those in the user's folder."""
    search_path = create_config_search_path(str(CONF))
    if config_dir:
        search_path.prepend("command-line", f"file://{Path(config_dir).absolute()}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


class CompositionError(UserError):
    """The files and arguments do not fit together. It stops a whole sweep, where a failed check skips one cell."""


@dataclass(frozen=True)
class Composed:
    config: RunConfig
    overrides: tuple[str, ...]
    asked: dict[str, str | None]  # each typed key and ablation -> why it has no effect on this run, or None
    notices: tuple[str, ...]
    plugins: tuple[Any, ...] = ()  # as they were read for this command


class ConfigComposer:
    """Use `runs.composer.Composer`, which adds what needs more than the config files."""

    def __init__(self, loader: ConfigLoader | None = None) -> None:
        self.loader = loader or loader_for(None)
        self._files: dict[tuple[str, ...], dict[str, Any]] = {}

    @property
    def flags(self) -> list[str]:
        """Hydra's flags that a repeated command needs."""
        return [f"--config-dir={each.path}" for each in self.loader.get_sources() if each.provider == "command-line"]

    def files(self, groups: list[str]) -> dict[str, Any]:
        """What Hydra composes from the chosen files. Each choice is read once, however many cells share it."""
        known = (*groups, *config_keys())
        if known not in self._files:
            self.check_choices(groups)
            try:
                composed = self.loader.load_configuration("config", groups, RunMode.RUN)
            except HYDRA_ERRORS as error:
                raise CompositionError(explain(error)) from error
            tree: Any = OmegaConf.to_container(composed)
            del tree["hydra"]
            for key, rival in RIVALS.items():
                train = tree["train"]
                if train[key[6:]] is not None and train[rival[6:]] is not None and self._later(groups, key, rival):
                    train[rival[6:]] = None
            self._files[known] = tree
        return self._files[known]

    def check_choices(self, arguments: list[str]) -> None:
        store_schema()
        for override in parse([each for each in arguments if each.partition("=")[0] in GROUPS]):
            options = self.loader.get_group_options(override.key_or_group)
            if not override.is_sweep_override():
                for name in value if isinstance(value := override.value(), list) else [value]:
                    if name not in options:
                        raise CompositionError(
                            f"{override.key_or_group}={show(name)} does not exist. {suggest(show(name), options)}"
                        )

    def is_group(self, key: str) -> bool:
        key = key.lstrip("+~")
        return key in GROUPS or (
            "." not in key and key not in config_keys() and bool(self.loader.get_group_options(key))
        )

    def compose(self, overrides: list[str]) -> Composed:
        parsed = [each for each in parse(overrides) if not each.is_hydra_override()]
        check_single(overrides)
        groups = [each for each in parsed if self.is_group(each.key_or_group)]
        tree = dict(self.files([str(each.input_line) for each in groups]))
        study, ablation = tree.pop("study", None) or {}, flatten(tree.pop("ablation", None) or {})
        typed = {each.key_or_group: each.value() for each in parsed if each not in groups}
        values = flatten(tree)
        notices = self._replaced_presets([str(each.input_line) for each in groups], values, typed)
        _apply(values, typed, {})
        ablation_name = next((str(each.input_line) for each in groups if each.key_or_group == "ablation"), "ablation")
        variant_name = values.pop("variant")
        variant = _variant(study, variant_name)
        for name, layer in ((f"variant={variant_name}", variant), (ablation_name, ablation)):
            for key in layer.keys() - set(config_keys()):
                near = [known for known in config_keys() if known.partition(".")[0] == key.partition(".")[0]]
                raise CompositionError(
                    f"{name} sets {key}, which is not a config key. {suggest(key, near or config_keys())}"
                )
            notices += _apply(values, layer, typed, name)
        values = {key: value for key, value in values.items() if not key.startswith("study.")}

        values, chosen = _interpolated(values), typed | variant | ablation
        values["plugins"] = listed(values["plugins"])
        plugins = self.load_plugins(values["plugins"])
        notices += self.inherit(values, chosen)
        config, ignored, remarks = resolve(values, chosen)
        asked = {f"{key}={show(typed[key])}": ignored.get(key) for key in typed}
        for key in typed.keys() & (variant | ablation).keys():
            if typed[key] != (variant | ablation)[key]:
                asked[f"{key}={show(typed[key])}"] = "the variant or ablation replaces it"
        for key in typed.keys() & RIVALS.keys():
            if typed[key] is not None and values[key] is None:
                asked[f"{key}={show(typed[key])}"] = f"{RIVALS[key]} comes later and clears it"
        if ablation:
            asked[ablation_name] = ignored[next(iter(ablation))] if ablation.keys() <= ignored.keys() else None
        return Composed(config, tuple(str(each.input_line) for each in parsed), asked, (*notices, *remarks), plugins)

    def load_plugins(self, paths: list[str]) -> tuple[Any, ...]:
        raise NotImplementedError

    def inherit(self, values: dict[str, Any], chosen: dict[str, Any]) -> list[str]:
        """Change `values` to fit the models that the run starts from, and return remarks for the user."""
        raise NotImplementedError

    def _replaced_presets(self, groups: list[str], values: dict[str, Any], typed: dict[str, Any]) -> list[str]:
        """A study comes after a typed `model=` or `optimizer=`, which its user may not expect."""
        alone = [each for each in groups if not each.startswith("study=")]
        notices = []
        for preset in (each for each in alone if each.startswith(("model=", "optimizer=")) and alone != groups):
            section = preset.partition("=")[0]
            own, usual = (self.files(each)[section] for each in (alone, [each for each in alone if each != preset]))
            keys = {f"{section}.{key}": value for key, value in own.items() if value != usual.get(key)}
            if lost := [f"{key}={show(values[key])}" for key in keys if values[key] != keys[key] and key not in typed]:
                notices.append(
                    f"The study overrides {preset} with {' '.join(lost)}. "
                    "To use other values, set these keys on the command line."
                )
        return notices

    def _later(self, groups: list[str], key: str, rival: str) -> bool:
        """Whether the last file that sets either key sets `key`."""
        for default in reversed(self.loader.compute_defaults_list("config", groups, RunMode.RUN).defaults):
            source = next(each for each in self.loader.get_sources() if each.is_config(default.config_path))
            content = source.load_config(default.config_path).config
            for name in (key, rival):
                if OmegaConf.select(content, name.removeprefix(f"{default.package}.")) is not None:
                    return name == key
        return False


def listed(paths: Any) -> list[str]:
    """`plugins` may be one file or a list."""
    return [str(each) for each in (paths if isinstance(paths, list | tuple) else [paths]) if each is not None]


def check_single(overrides: list[str]) -> None:
    for each in parse([each for each in overrides if "," in each or "(" in each]):
        if each.is_sweep_override():
            key, _, values = str(each.input_line).partition("=")
            if any(setting.key == key and isinstance(setting.default, tuple) for setting in settings(RunConfig())):
                raise CompositionError(f"{key} takes a list, which needs brackets. Write '{key}=[{values}]'.")
            raise CompositionError(f"{each.input_line} has several values. To sweep them, add -m on the command line.")


def check_effects(runs: list[Composed]) -> None:
    """A typed key must take effect in some run of the command. In a sweep, one of its values is enough."""
    effective = {name.partition("=")[0] for run in runs for name, reason in run.asked.items() if reason is None}
    for run in runs:
        for name, reason in run.asked.items():
            if name.partition("=")[0] not in effective:
                raise UserError(f"{name} has no effect: {reason}. Leave it out, or change that setting too.")


def as_yaml(config: RunConfig) -> str:
    return str(yaml.safe_dump(as_dict(config, config.plugin_parts), allow_unicode=True, sort_keys=False))


def explain(error: BaseException) -> str:
    """Hydra's message without its list of search paths."""
    text = str(error) or str(error.__cause__)
    return "The configuration cannot be composed. " + text.partition("Config search path:")[0].strip()


def _apply(values: dict[str, Any], layer: dict[str, Any], typed: dict[str, Any], name: str = "") -> list[str]:
    """Lay one layer over the values, and name the typed keys that it replaces."""
    before = dict(values)
    for key, value in layer.items():
        values[key] = value
        if key in RIVALS and value is not None:
            values[RIVALS[key]] = None
    return [f"{name} replaces {key}={show(typed[key])}." for key in typed if values.get(key) != before.get(key)]


def _variant(study: dict[str, Any], name: Any) -> dict[str, Any]:
    variants = study.get("variants") or {}
    if name is None:
        return {}
    if not variants:
        raise CompositionError(f"variant={name} needs a study with named variants, such as study=table3.")
    if name not in variants:
        raise CompositionError(f"variant={name} is not in this study. {suggest(str(name), variants)}")
    return flatten(variants[name] or {})


def _interpolated(values: dict[str, Any]) -> dict[str, Any]:
    if not any("${" in str(value) for value in values.values()):
        return values
    try:
        tree: Any = OmegaConf.to_container(OmegaConf.create(nest(values)), resolve=True)
    except OmegaConfBaseException as error:
        raise CompositionError(explain(error)) from error
    return flatten(tree)
