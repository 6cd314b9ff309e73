"""The `model.` keys that apply to a run because a user's part reads them."""

from dataclasses import fields

from attnlab.config.model import ModelConfig
from attnlab.registry import Part
from attnlab.source.config_reads import ANYTHING

DERIVED = {  # a property of the config -> the keys that it is made from
    "key_width": ("d_k", "d_model", "heads"),
    "value_width": ("d_v", "d_model", "heads"),
    "score_scale": ("scale_scores", "d_k", "d_model", "heads"),
    "base_width": ("d_model",),
    "encoder_depth": ("layers",),
    "decoder_depth": ("layers",),
}
# What a module may be reading if its code hands the whole config on
PLAIN_KEYS = (
    *("d_model", "layers", "heads", "kv_heads", "d_k", "d_v", "d_ff", "activation", "max_positions"),
    *("scale_scores", "qk_norm", "residual", "norm", "norm_type", "bias"),
    *("dropout", "attention_dropout", "ffn_dropout", "tie_embeddings", "scale_embeddings", "embedding_gain"),
)
MODULES = ("model.architecture", "model.stack", "model.block", "model.switch", "model.sublayers")
# attnlab itself must carry these out, so reading one does not make it act.
NEED_THE_BUILT_IN_MODEL = ("mup_width", "stack", "block", "encoder_layers", "decoder_layers", "pooling")


def keys_read_by_users(own_parts: list[Part]) -> set[str]:
    names: set[str] = set()
    for part in own_parts:
        names |= part.reads
        if ANYTHING in part.reads and part.key in MODULES:
            names.update(PLAIN_KEYS)
    for name in names & DERIVED.keys():
        names.update(DERIVED[name])
    keys = {field.name for field in fields(ModelConfig)} - set(NEED_THE_BUILT_IN_MODEL)
    return {f"model.{name}" for name in names & keys}
