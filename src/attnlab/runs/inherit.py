"""What a run takes from another model: its shape and tokenizer from `init_from`, its tokenizer from a teacher."""

from typing import Any

from attnlab.config.build import show
from attnlab.config.setting import as_dict, flatten
from attnlab.errors import UserError
from attnlab.runs.origin import find_model

TOKENIZER_KEYS = ("data.tokenizer", "data.vocab_size", "data.word_pattern", "data.lowercase")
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


def inherit(values: dict[str, Any], chosen: dict[str, Any]) -> list[str]:
    """Changes `values`, and returns remarks for the user."""
    remarks = []
    for key in ("distill.teacher", "init_from"):
        if values[key] is None:
            continue
        stored = find_model(str(values[key]), str(values["output_dir"]))
        if values[key] == "latest":
            raise UserError(
                f"{key}=latest is not allowed, because it would name a different run when you repeat the command. "
                f"Type {key}={stored.folder.name}"
            )
        theirs = flatten(as_dict(stored.config, stored.config.plugin_parts))
        taken = [
            name
            for name in theirs
            if name in TOKENIZER_KEYS or (key == "init_from" and name.startswith("model.") and name not in OWN_KEYS)
        ]
        if key == "init_from" and values["model.architecture"] not in (None, theirs["model.architecture"]):
            raise UserError(
                f"init_from={values[key]} has the {theirs['model.architecture']} architecture, "
                f"not {values['model.architecture']}. Leave out model=."
            )
        for name in taken:
            if name not in chosen:
                values[name] = theirs[name]
            elif name not in FREE_KEYS and chosen[name] != theirs[name]:
                raise UserError(
                    f"{key}={values[key]} requires {name}={show(theirs[name])}. Leave out {name}={show(chosen[name])}."
                )
        remarks.append(f"{key}={values[key]} decides the {'model shape and ' * (key == 'init_from')}tokenizer.")
        if key == "init_from" and stored.is_gpt2 and "optimizer.lr" not in chosen:
            values["optimizer.lr"] = PRETRAINED_LR
            remarks.append(f"Published weights are fine-tuned at optimizer.lr={PRETRAINED_LR} unless you set it.")
        values[key] = stored.reference
    return remarks
