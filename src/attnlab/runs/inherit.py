"""What a run takes from another model: its shape and tokenizer from `init_from`, its tokenizer from a teacher."""

from typing import Any

from attnlab.config.build import show
from attnlab.config.compose import Parent
from attnlab.config.data import TOKENIZER_KEYS
from attnlab.config.overlays import Overlay
from attnlab.config.setting import as_dict, flatten
from attnlab.errors import UserError
from attnlab.runs.origin import StoredModel

# The weights fit whatever these are. Every other `model.` key is the parent's.
FREE_KEYS = tuple(
    f"model.{name}"
    for name in (
        *("dropout", "attention_dropout", "ffn_dropout", "cheap_dropout", "pooling"),
        *("attention", "window", "stride", "rope_base"),
    )
)
OWN_KEYS = ("model.check", "model.kernels")  # these say how to run a model, not which model it is
PRETRAINED_LR = 1e-4  # a corpus's recipe is for a small model trained from scratch, and would wreck GPT-2


def parent(key: str, stored: StoredModel, values: dict[str, Any], chosen: dict[str, Any]) -> Parent:
    """`stored` is the model that `key` names. `chosen` has the keys that were asked for by name."""
    origin = f"{key}={values[key]}"
    if values[key] == "latest":
        raise UserError(
            f"{origin} is not allowed, because it would name a different run when you repeat the command. "
            f"Type {key}={stored.folder.name}"
        )
    theirs = flatten(as_dict(stored.config, stored.config.plugin_parts))
    taken = {name: theirs[name] for name in TOKENIZER_KEYS}
    notices = [f"{origin} decides the tokenizer."]
    if key == "init_from":
        _check_shape_is_open(origin, values, theirs["model.architecture"])
        taken |= {name: value for name, value in theirs.items() if name.startswith("model.") and name not in OWN_KEYS}
        notices = [f"{origin} decides the model shape and tokenizer."]
    for name, value in taken.items():
        if name in chosen and name not in FREE_KEYS and chosen[name] != value:
            raise UserError(f"{origin} requires {name}={show(value)}. Leave out {name}={show(chosen[name])}.")
    if key == "init_from" and stored.is_gpt2 and "optimizer.lr" not in chosen:
        taken["optimizer.lr"] = PRETRAINED_LR
        notices.append(f"Published weights are fine-tuned at optimizer.lr={PRETRAINED_LR} unless you set it.")
    return Parent(key, stored.reference, Overlay(origin, taken), notices)


def _check_shape_is_open(origin: str, values: dict[str, Any], architecture: str) -> None:
    if values["model.architecture"] not in (None, architecture):
        raise UserError(
            f"{origin} has the {architecture} architecture, not {values['model.architecture']}. Leave out model=."
        )
    if values["model.size"] is not None:
        raise UserError(
            f"model.size={show(values['model.size'])} cannot be used with {origin}, because its weights have a size "
            "already. Leave one of the two out."
        )
