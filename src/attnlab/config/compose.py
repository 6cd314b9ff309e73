"""Config groups and typed keys -> one checked `RunConfig`. Nothing outside this package sees a DictConfig."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from attnlab import registry
from attnlab.config.budget import with_size
from attnlab.config.build import build, show
from attnlab.config.effects import asked_for, notices_for
from attnlab.config.files import CompositionError, ConfigFiles, explain
from attnlab.config.model import ModelConfig
from attnlab.config.names import YAML_TEXT, escaped, name_keys
from attnlab.config.overlays import Overlay, Overlays, fold
from attnlab.config.overrides import GROUPS, check_single, config_keys, parse
from attnlab.config.recipe import STRONG, is_strong_by_default, with_strong_adapted
from attnlab.config.resolve import choose_task, resolve
from attnlab.config.schema import RunConfig
from attnlab.config.setting import as_dict, flatten, nest, settings
from attnlab.errors import UserError, suggest

_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent.parent / "conf"
OWN_CONF = Path("conf")  # the user's, in the working directory

GENERATED = {  # what `data=NAME` stands for, if a generator has no file in conf/data/
    "data": {"tokenizer": "bpe", "vocab_size": 1000},
    "corpus": {"kind": "builtin", "synthetic": True},
    "optimizer": {"lr": 2e-3},
    "train": {"max_steps": 1000, "batch_size": 32},
}
_stored_for: list[registry.Part] = []


@dataclass(frozen=True)
class Composed:
    config: RunConfig
    overrides: tuple[str, ...]
    asked: dict[str, str | None]  # each typed key and ablation -> why it has no effect on this run, or None
    notices: tuple[str, ...]
    plugins: tuple[Any, ...] = ()  # as they were read for this command
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key, before `model.size` and the like are cleared
    texts: dict[str, str] = field(default_factory=dict)  # of the config files that it read, by name


@dataclass(frozen=True)
class Parent:
    """A model that the run starts from, or learns from."""

    key: str  # `init_from` or `distill.teacher`
    reference: str  # finds the same model again, which the typed prefix of an id may not
    overlay: Overlay  # the keys that it decides
    notices: list[str]


class ConfigComposer:
    """Reads the config files alone. `runs.composer.Composer` adds plugins and earlier models."""

    def __init__(self, loader: ConfigLoader | None = None) -> None:
        self.loader = loader or loader_for(None)
        self.config_files = ConfigFiles(self.loader)
        self._choices: dict[str, list[str]] = {}
        self._resolved: dict[tuple[Any, ...], tuple[RunConfig, dict[str, str]]] = {}

    @property
    def flags(self) -> list[str]:
        """Hydra's flags that a repeated command needs."""
        folders = [Path(source.path) for source in self.loader.get_sources() if source.provider == "command-line"]
        return [f"--config-dir={folder}" for folder in folders if folder != OWN_CONF.absolute()]

    def compose(self, overrides: list[str]) -> Composed:
        check_single(overrides)
        arguments = [argument for argument in parse(overrides) if not argument.is_hydra_override()]
        groups = [str(argument.input_line) for argument in arguments if self.is_group(argument.key_or_group)]
        typed = {each.key_or_group: each.value() for each in arguments if each.input_line not in groups}
        overlays = self._overlays(groups, typed)

        # These overlays are enough to find the earlier models and the task, which each add an overlay of their own.
        values = _values(*fold(overlays.in_order()))
        plugins = self.load_plugins(listed(values["plugins"]))
        parents = self.inherit(values, overlays.chosen)
        for parent in parents:
            values |= parent.overlay.values
        task, architecture, task_notices = choose_task(values)
        recipe = Overlay(str(task), task.trait("recipe"))
        overlays = replace(overlays, task=recipe, inherited=tuple(parent.overlay for parent in parents))
        if is_strong_by_default(overlays, task, architecture, values):
            strong = Overlay(STRONG, flatten(self.config_files.content(STRONG)), is_from_file=True)
            overlays = replace(overlays, files=[strong, *overlays.files])
        overlays = with_strong_adapted(overlays, task)

        folded, origins = fold(_in_order(overlays))
        values = _values(folded, origins)
        values |= {parent.key: parent.reference for parent in parents}
        values |= {"task": task.name, "model.architecture": architecture, "plugins": listed(values["plugins"])}
        config, idle = self._resolve(values)

        notices = notices_for(groups, overlays, folded, origins) + task_notices
        notices += [notice for parent in parents for notice in parent.notices]
        lines = tuple(str(argument.input_line) for argument in arguments)
        texts = self.config_files.chosen(groups).texts
        return Composed(config, lines, asked_for(overlays, folded, idle), tuple(notices), plugins, values, texts)

    def files(self, groups: list[str]) -> dict[str, Any]:
        """The nested values that the chosen files give, with the study."""
        self.check_choices(groups)
        chosen = self.config_files.chosen(groups)
        return nest(fold([*chosen.corpus, *chosen.others])[0]) | {"study": chosen.study}

    def preset(self, group: str) -> dict[str, Any]:
        """The keys that one choice, such as `sweep=fair`, sets."""
        self.check_choices([group])
        return fold(self.config_files.chosen([group]).others)[0]

    def check_choices(self, arguments: list[str]) -> None:
        store_schema()
        for override in parse([argument for argument in arguments if argument.partition("=")[0] in GROUPS]):
            if override.is_sweep_override():
                continue
            group, value = override.key_or_group, override.value()
            for name in value if isinstance(value, list) else [value]:
                if name not in self._choices.get(group, []):  # a plugin may have added a corpus since
                    self._choices[group] = self.loader.get_group_options(group)
                if name not in self._choices[group]:
                    hint = suggest(show(name), self._choices[group])
                    raise CompositionError(f"{group}={show(name)} does not exist. {hint}")

    def is_group(self, key: str) -> bool:
        if key in GROUPS:
            return True
        return "." not in key and key not in config_keys() and bool(self.loader.get_group_options(key))

    def load_plugins(self, paths: list[str]) -> tuple[Any, ...]:
        return ()

    def inherit(self, values: dict[str, Any], chosen: dict[str, Any]) -> list[Parent]:
        return []

    def _resolve(self, values: dict[str, Any]) -> tuple[RunConfig, dict[str, str]]:
        """Once for all the seeds of a row, since no other key depends on the seed."""
        unseeded = values | {"seed": 0}
        row = (repr(unseeded), *registry.users_parts())
        if row not in self._resolved:
            self._resolved[row] = resolve(unseeded)
        config, idle = self._resolved[row]
        return replace(config, seed=build(RunConfig, {"seed": values["seed"]}).seed), idle

    def _overlays(self, groups: list[str], typed: dict[str, Any]) -> Overlays:
        self.check_choices(groups)
        chosen = self.config_files.chosen(groups)
        overlays = Overlays(chosen.corpus, chosen.others, Overlay("the command", typed))
        name = next(
            overlay.values["variant"] for overlay in reversed(overlays.in_order()) if "variant" in overlay.values
        )
        variant = Overlay(f"variant={name}", _variant(chosen.study, name), is_from_file=True)
        ablation_name = next((group for group in groups if group.lstrip("+").startswith("ablation=")), "ablation")
        ablation = Overlay(ablation_name, chosen.ablation, is_from_file=True)
        _check_keys(variant)
        _check_keys(ablation)
        return replace(overlays, variant=variant, ablation=ablation)


def store_schema() -> None:
    """Tell Hydra the keys and the corpora, with those of the plugins that are loaded now."""
    parts = registry.every_part()
    if _stored_for == parts:  # storing takes much longer than composing a cell
        return
    _stored_for.clear()
    store = ConfigStore.instance()
    # Plain values, not the dataclass: `build` checks them with better messages, and takes 1e5 for a whole number.
    store.store("schema", nest({each.key: escaped(each.value) for each in settings(RunConfig())}) | {"corpus": {}})
    for group in ("data", "model"):
        store.repo.pop(group, None)
    for name, part in registry.parts("data").items():
        own = {"data": {"name": name}, "corpus": {"title": name}}
        _store_choice("data", part, OmegaConf.merge(GENERATED, own))
    for name, part in registry.parts("model.architecture").items():
        _store_choice("model", part, {"defaults": [{"override /data": "pydoc"}], "model": {"architecture": name}})
    _stored_for.extend(parts)


def _store_choice(group: str, part: registry.Part, content: Any) -> None:
    """What `data=NAME` or `model=NAME` stands for, if the part has no file in conf/."""
    if not (CONF / group / f"{part.name}.yaml").exists():
        ConfigStore.instance().store(part.name, content, group=group, package="_global_")
    elif not part.is_builtin:
        raise UserError(
            f"{part.file}, line {part.line}: The name {group}={part.name} is taken by attnlab. Choose another name."
        )


def own_conf() -> str | None:
    """The folder conf/ in the working directory, if it has the user's own config files."""
    has_groups = any((OWN_CONF / group).is_dir() for group in GROUPS)
    return str(OWN_CONF) if has_groups and not OWN_CONF.samefile(CONF) else None


@cache
def conf_stamp() -> int:
    """Changes when a config file is edited. A command clears the cache when it begins, and so looks only once."""
    folders = {CONF, Path(own_conf() or CONF).absolute()}
    return hash(tuple((path, path.stat().st_mtime_ns) for folder in folders for path in folder.rglob("*.yaml")))


def loader_for(config_dir: str | None) -> ConfigLoader:
    """For attnlab's own config files, and those in the user's folder."""
    search_path = create_config_search_path(str(CONF))
    folder = config_dir or own_conf()
    if folder:
        search_path.prepend("command-line", f"file://{Path(folder).absolute()}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def listed(paths: Any) -> list[str]:
    """`plugins` may be one file or a list."""
    return [str(path) for path in (paths if isinstance(paths, list | tuple) else [paths]) if path is not None]


def check_effects(runs: list[Composed]) -> None:
    """A typed key must take effect in some run of the command. In a sweep, one of its values is enough."""
    effective = {name.partition("=")[0] for run in runs for name, reason in run.asked.items() if reason is None}
    for run in runs:
        for name, reason in run.asked.items():
            if name.partition("=")[0] not in effective:
                raise UserError(f"{name} has no effect: {reason}. Leave it out, or change that setting too.")


class _Dumper(yaml.SafeDumper):
    """Also quotes a name such as 1e3 or 08, which PyYAML takes for text, but other programs take for a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(YAML_TEXT, data, style="'" if re.match(r"[-+.]*\d", data) else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(config: RunConfig) -> str:
    return str(yaml.dump(as_dict(config, config.plugin_parts), Dumper=_Dumper, allow_unicode=True, sort_keys=False))


def _variant(study: dict[str, Any], name: Any) -> dict[str, Any]:
    variants = study.get("variants") or {}
    if name is None:
        return {}
    if not variants:
        raise CompositionError(f"variant={name} needs a study with named variants, such as study=table3.")
    if str(name) not in variants:
        raise CompositionError(f"variant={name} is not in this study. {suggest(str(name), variants)}")
    return flatten(variants[str(name)] or {})


def _check_keys(overlay: Overlay) -> None:
    for key in overlay.values:
        keys = config_keys()
        if key not in keys:
            near = [known for known in keys if known.partition(".")[0] == key.partition(".")[0]]
            raise CompositionError(
                f"{overlay.origin} sets {key}, which is not a config key. {suggest(key, near or keys)}"
            )


def _in_order(overlays: Overlays) -> list[Overlay]:
    order = overlays.in_order()
    origin = next(overlay for overlay in reversed(order) if "model.size" in overlay.values)
    if origin.values["model.size"] is None:
        return order
    size = build(ModelConfig, {"size": origin.values["model.size"]}, "model.").size
    assert size is not None
    return with_size(overlays, size, origin)


def _values(folded: dict[str, Any], origins: dict[str, Overlay]) -> dict[str, Any]:
    """The keys of a run, with each `${key}` filled in. Only in a file can a name refer to another key."""
    values = {key: value for key, value in folded.items() if key != "variant" and not key.startswith("study.")}
    marked = [key for key, value in values.items() if isinstance(value, str | list) and "${" in str(value)]
    referring = [key for key in marked if origins[key].is_from_file or key not in name_keys()]
    if not referring:
        return values
    texts = {key: escaped(values[key]) for key in marked if key not in referring}
    try:
        tree: Any = OmegaConf.to_container(OmegaConf.create(nest(values | texts)), resolve=True)
    except OmegaConfBaseException as error:
        raise CompositionError(explain(error)) from error
    return flatten(tree)
