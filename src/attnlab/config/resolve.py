"""From composed values to the one config that says what will happen, so that equal runs get equal configs."""

from functools import cache
from operator import attrgetter
from typing import Any

from attnlab import registry
from attnlab.config.budget import steps_for
from attnlab.config.build import build, changed
from attnlab.config.checks import check
from attnlab.config.data import Columns
from attnlab.config.model import (
    FEED_FORWARD,
    NO_POSITIONS,
    PER_LAYER,
    SELF_ATTENTION,
    ModelConfig,
    kind_of_architecture,
)
from attnlab.config.own_parts import MODULES, keys_read_by_users
from attnlab.config.schema import RunConfig
from attnlab.config.setting import When, declared_settings, nest
from attnlab.errors import UserError
from attnlab.registry import DIRECTIONS, Part
from attnlab.source.user_code import SourceFile, with_imports

DEPTHS = ("model.layers", "model.encoder_layers", "model.decoder_layers")
# `_spelt_once` may rewrite each of these keys when one of the listed ones changes.
RESPELT_BY = dict.fromkeys(DEPTHS, DEPTHS) | {
    "model.kv_heads": ("model.heads",),
    "model.d_k": ("model.heads", "model.d_model"),
    "model.d_v": ("model.heads", "model.d_model"),
    "model.ffn": ("model.sublayers",),
    "model.sublayers": ("model.ffn",),
}


def resolve(values: dict[str, Any]) -> tuple[RunConfig, dict[str, str]]:
    """The config, and each key that does not apply to it, with the reason."""
    config, idle = without_idle_keys(build(RunConfig, nest(values)))
    if _has_idle_positions(config):  # the default, `sin`, would add positions that nobody asked for
        config, idle = without_idle_keys(changed(config, {"model.pe": NO_POSITIONS}))
        idle["model.pe"] = "it acts only in the built-in self-attention, which these layers do not have"
    if config.train.tokens_per_parameter is not None:
        steps = steps_for(config, config.train.tokens_per_parameter)
        config = changed(config, {"train.max_steps": steps, "train.tokens_per_parameter": None})
    check(config)
    return changed(config, _spelt_once(config)), idle


def without_idle_keys(config: RunConfig) -> tuple[RunConfig, dict[str, str]]:
    """The keys that do not apply to the run go back to their defaults. They are returned, each with the reason."""
    reasons: dict[str, str] = {}
    declared = declared_settings(RunConfig)
    while True:  # a key that goes back to its default can make another one idle
        own_parts = config.plugin_parts
        settled = reasons.keys() | keys_read_by_users(own_parts)
        still_open = [each for each in declared if each.key not in settled]
        conditions = {each.rule.when for each in still_open if each.rule.when}
        failed = {when: _reason(when, own_parts) for when in conditions if not when.holds(config)}
        idle = [(each, failed[each.rule.when]) for each in still_open if each.rule.when in failed]
        reasons |= {each.key: reason for each, reason in idle}
        resets = {each.key: each.default for each, _ in idle if attrgetter(each.key)(config) != each.default}
        if not resets:
            return config, reasons
        config = changed(config, resets)


def _reason(when: When, own_parts: list[Part]) -> str:
    own = [str(part) for part in own_parts if part.key in MODULES]
    if own:
        return f"it applies only to {when.text}, and {' and '.join(own)} does not read it"
    return f"it applies only to {when.text}"


def _has_idle_positions(config: RunConfig) -> bool:
    """A scheme that acts inside self-attention, in layers where the user's sublayers have taken its place."""
    own = [part for part in config.parts("model.sublayers") if not part.is_builtin]
    if not own or SELF_ATTENTION.holds(config) or any(map(_applies_positions, own)):
        return False
    schemes = config.parts("model.pe")
    acts_in_attention = any(scheme.overrides(hook) for scheme in schemes for hook in ("rotate", "bias"))
    return acts_in_attention and not any(scheme.overrides("embed") for scheme in schemes)


@cache
def _applies_positions(sublayer: Part) -> bool:
    """Whether its files name the scheme. The self-check finds out whether they really use it."""
    files = with_imports([SourceFile.of_module(sublayer.module, sublayer.file)])
    return any(b".position_encoding" in file.content for file in files)


def choose_task(values: dict[str, Any]) -> tuple[Part, str, list[str]]:
    """The task and the architecture that fit the corpus and each other, and notices for the user."""
    corpus, kind = values["data.name"], values.get("corpus.kind", "builtin")
    if values["data.path"] and kind != "file":
        raise UserError(f"data.path is only for your own files, but the corpus is {corpus}. Add data=file.")
    if kind == "builtin" and corpus not in registry.parts("data"):
        raise UserError(f"data.name={corpus} is not a built-in corpus. For a data set on the Hub, add data=hub.")
    name, asked = values["task"], values["model.architecture"]
    stand_in = None if name is None else registry.find("task", name).trait("stand_ins").get(asked)
    if stand_in is None:
        return (*_task_and_architecture(values), [])
    notice = (
        f"task={name} needs a causal mask. "
        f"With that mask, model={asked} is the same as model={stand_in}, so model={stand_in} is used."
    )
    return (*_task_and_architecture(values | {"model.architecture": stand_in}), [notice])


def _task_and_architecture(values: dict[str, Any]) -> tuple[Part, str]:
    name, architecture, corpus = values["task"], values["model.architecture"], values["data.name"]
    usual_task = architecture and kind_of_architecture(architecture).trait("task")
    served = [registry.find("task", each) for each in values["data.tasks"]] or _own_data_tasks(values, usual_task)
    if name is not None:
        task = registry.find("task", name)
        _check_declarations(task)
        # A user's task cannot be listed in a corpus's file, so it may read any corpus that has its kind of columns.
        kinds = {(columns.width, columns.labelled) for columns in map(Columns.of, served)}
        if task not in served and (task.is_builtin or (Columns.of(task).width, task.trait("labelled")) not in kinds):
            raise UserError(
                f"data={corpus} can be used for task={' or '.join(each.name for each in served)}, not {name}. "
                f"Choose a corpus for that task, such as data={task.trait('corpus')}."
            )
        served = [task]
    for task in served:
        fitting = task.trait("architectures")
        if architecture is None:
            return task, fitting[0]
        if architecture in fitting or kind_of_architecture(architecture).name in fitting:
            return task, architecture
    raise UserError(
        f"The {architecture} architecture cannot do {served[0]} (data={corpus}). "
        f"Use model={' or '.join(served[0].trait('architectures'))}, "
        f"or other data, such as data={registry.find('task', usual_task).trait('corpus')}."
    )


def _own_data_tasks(values: dict[str, Any], usual_task: str | None) -> list[Part]:
    """A user's data does not say what it is for: the task does, or else the model."""
    tasks = registry.parts("task")
    if values["task"]:
        return [tasks[values["task"]]]
    if str(values["data.path"]).lower().removesuffix(".gz").endswith(".txt"):
        return [task for task in tasks.values() if task.is_builtin and Columns.of(task).is_stream]
    usual = tasks.get(str(usual_task))
    if usual and usual.trait("has_source") and usual.trait("architectures")[0] == values["model.architecture"]:
        return [usual]
    raise UserError(f"attnlab cannot tell which task this data is for. Add task=NAME. Valid: {', '.join(tasks)}.")


def _check_declarations(task: Part) -> None:
    columns, architectures, metrics = map(task.trait, ("columns", "architectures", "metrics"))
    known = registry.parts("model.architecture")
    if not isinstance(columns, tuple | list) or len(columns) not in (1, 2):
        need = 'one or two `columns`, such as columns = ("words", "tags")'
    elif not isinstance(architectures, tuple | list) or not architectures or set(architectures) - known.keys():
        need = f"a tuple of `architectures` from {', '.join(known)}"
    elif task.trait("has_source") and any(
        kind_of_architecture(name).trait("has_source") is False for name in architectures
    ):
        need = "only `architectures` with an encoder and a decoder, since it sets `has_source`"
    elif not isinstance(metrics, dict) or not metrics or set(metrics.values()) - set(DIRECTIONS):
        need = 'its `metrics`, and whether higher or lower is better, such as metrics = {"accuracy": "higher"}'
    else:
        return
    raise UserError(f"{task.file}, line {task.line}: {task} must declare {need}.")


def _spelt_once(config: RunConfig) -> dict[str, Any]:
    """Where two spellings mean one thing, such as d_k=32 and d_k=null at the default size, keep one."""
    model = config.model
    changes: dict[str, Any] = {"model.size": None}  # its keys are set by now
    if model.encoder_depth == model.decoder_depth:
        changes |= {"model.layers": model.encoder_depth, "model.encoder_layers": None, "model.decoder_layers": None}
    else:
        changes["model.layers"] = type(model).layers
        changes |= {"model.encoder_layers": model.encoder_depth, "model.decoder_layers": model.decoder_depth}
    changes |= {f"model.{name}": _shortest_pattern(model.layer_values(name)) for name in PER_LAYER}
    layers = [model.for_layer(index) for index in range(len(model.layer_values("sublayers")))]
    sublayers = _shortest_pattern(["+".join(layer.sublayer_names) for layer in layers])
    usual = ModelConfig.sublayers
    lacks_only_ffn = f"{sublayers}+{FEED_FORWARD}" == usual
    changes |= {"model.sublayers": usual if lacks_only_ffn else sublayers, "model.ffn": not lacks_only_ffn}
    implied = {
        "model.kv_heads": (model.kv_heads, model.heads),
        "model.d_k": (model.d_k, model.d_model / model.heads),
        "model.d_v": (model.d_v, model.d_model / model.heads),
        "model.softcap": (model.softcap, 0),
        "train.select": (config.train.select, config.part("task").trait("selection")),
    }
    return changes | {key: None for key, (value, meaning_of_null) in implied.items() if value == meaning_of_null}


def _shortest_pattern(values: list[str]) -> str:
    """`a/b/a/b` is `a/b`."""
    period = next(length for length in range(1, len(values) + 1) if values[:length] * (len(values) // length) == values)
    return "/".join(values[:period])
