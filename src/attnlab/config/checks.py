"""Settings that are each valid but cannot go together."""

import re

from tokenizers import Regex

from attnlab import registry
from attnlab.config.model import HEADS, SELF_ATTENTION, TRANSFORMER, TWO_STACKS
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError, suggest
from attnlab.registry import Part

SMALLEST_BPE = 262


def check(config: RunConfig) -> None:
    if TRANSFORMER.holds(config):
        _check_transformer(config)
    elif config.model.d_model % 2 and TWO_STACKS.holds(config):
        raise UserError(
            f"model.d_model={config.model.d_model} must be even, because each of the two directions of the LSTM "
            "encoder gets half of it."
        )
    _check_training(config)
    if config.data.split and "data.eval_lengths" in config.part("task").trait("keys") and config.parts("data"):
        raise UserError(
            "data.split cannot be used with this task, because it would mix examples of different lengths across the "
            "splits. Leave it out."
        )
    if config.decode.beam > 1 and config.decode.temperature > 0:
        raise UserError(
            "Beam search (decode.beam above 1) and sampling (decode.temperature above 0) cannot be combined. "
            "Set decode.beam=1 to sample, or decode.temperature=0 to search."
        )
    check_device(config.device)
    _check_tokenizer(config)


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"device={name} is not valid. Valid: auto, cpu, mps, cuda, cuda:0, cuda:1, ...")


def _check_tokenizer(config: RunConfig) -> None:
    if config.data.tokenizer == "bpe" and config.data.vocab_size < SMALLEST_BPE:
        raise UserError(
            f"data.vocab_size={config.data.vocab_size} is too small for BPE, which starts from the 256 bytes. "
            f"It must be at least {SMALLEST_BPE}."
        )
    try:
        Regex(config.data.word_pattern or "")
    except Exception as error:  # the library raises nothing narrower
        raise UserError(
            f"data.word_pattern={config.data.word_pattern} is not a regular expression: {error}."
        ) from error


def _check_transformer(config: RunConfig) -> None:
    model = config.model
    if HEADS.holds(config) and model.d_model % model.heads and not (model.d_k and model.d_v):
        raise UserError(
            f"model.heads={model.heads} does not divide model.d_model={model.d_model}. "
            f"Valid: {_divisors(model.d_model)}. Or set both model.d_k and model.d_v."
        )
    if model.kv_heads and model.heads % model.kv_heads:
        raise UserError(
            f"model.kv_heads={model.kv_heads} does not divide model.heads={model.heads}. "
            f"Valid: {_divisors(model.heads)}."
        )
    _check_positions(config)
    if config.part("model.init").trait("needs_residual") and not model.residual:
        raise UserError(
            f"With model.init={model.init} and no residual connections, every layer outputs 0. "
            "Choose another model.init."
        )
    for part in config.parts("model.sublayers"):
        for key, limit in part.trait("at_most", {}).items():
            if getattr(model, key) > getattr(model, limit):
                raise UserError(
                    f"model.{key}={getattr(model, key)} is more than model.{limit}={getattr(model, limit)}. Lower it."
                )
    if model.mup_width:
        _check_mup(config)
    if not model.sublayer_names:
        raise UserError("With model.ffn=false, the layers would have no sublayer. Name another one in model.sublayers.")
    if model.max_positions and model.max_positions < config.data.max_length:
        raise UserError(
            f"data.max_length={config.data.max_length} is more than the model's {model.max_positions} learned "
            "positions. Lower it, or raise model.max_positions."
        )


def _check_mup(config: RunConfig) -> None:
    """The rules differ between optimizers, and a wrong rule would give no sign."""
    for key in ("optimizer.name", "model.init"):
        if not config.part(key).trait("covers_mup"):
            valid = ", ".join(name for name, part in registry.parts(key).items() if part.trait("covers_mup"))
            raise UserError(f"model.mup_width has no scaling rule for {config.part(key)}. Valid: {valid}.")
    if config.model.qk_norm or not config.model.scale_scores:
        raise UserError(
            "model.mup_width divides attention scores by the width of a head, so it cannot be combined with "
            "model.scale_scores=false (which removes the division) or model.qk_norm=true (which would make attention "
            "almost uniform). Leave one of the keys out."
        )
    if config.optimizer.weight_decay and config.part("optimizer.name").trait("decays_in_gradient"):
        raise UserError(
            f"The weight decay of {config.part('optimizer.name')} does not transfer from one width to another. "
            "With model.mup_width, use optimizer=adamw or optimizer.weight_decay=0."
        )


def _check_positions(config: RunConfig) -> None:
    model, scheme = config.model, config.part("model.pe")
    if scheme.trait("needs_even") == "d_model" and model.d_model % 2:
        raise UserError(
            f"model.d_model={model.d_model} must be even for {scheme}, which works on pairs of coordinates. "
            f"Use {model.d_model + 1}, or another model.pe."
        )
    if scheme.trait("needs_even") == "key_width" and model.key_width % 2:
        raise UserError(
            f"{scheme} rotates pairs of coordinates, so a head's width must be even, not {model.key_width}. "
            "Change model.heads or model.d_k."
        )
    if SELF_ATTENTION.holds(config):
        cause, called = f"model.attention={model.attention}", config.part("model.attention").trait("position_hooks")
    elif any(not part.is_builtin for part in config.parts("model.sublayers")):
        return  # a user's sublayer may call the hooks itself, which the self-check finds out
    else:
        cause, called = f"model.sublayers={'+'.join(model.sublayer_names)}", ()

    def ignored(part: Part) -> list[str]:
        return [hook for hook in ("rotate", "bias") if part.overrides(hook) and hook not in called]

    if hooks := ignored(scheme):
        valid = (name for name, part in registry.parts("model.pe").items() if not ignored(part))
        raise UserError(
            f"{cause} computes no matrix of attention scores, so it would ignore the `{hooks[0]}` hook of {scheme}. "
            f"Choose another model.pe. Valid: {', '.join(valid)}."
        )


def _check_training(config: RunConfig) -> None:
    train, optimizer = config.train, config.optimizer
    if train.epochs is None and train.max_steps is None:
        raise UserError("The length of training is not set. Set train.epochs or train.max_steps.")
    if train.batch_size is None and train.batch_tokens is None:
        raise UserError("The batch size is not set. Set train.batch_size or train.batch_tokens.")
    if optimizer.lr is None and not config.part("optimizer.name").trait("derives_lr"):
        raise UserError(
            "optimizer.lr=null works only with optimizer=noam, which computes its own learning rate. "
            "Give a number, such as 1e-3."
        )
    if train.r_drop and config.distill.teacher:
        raise UserError(
            "train.r_drop and distill.teacher cannot be combined, because each replaces the loss. "
            "Leave one of them out."
        )
    if train.r_drop and config.part("task").overrides("loss"):
        raise UserError(f"R-Drop would replace the `loss` of task={config.task}. Leave out train.r_drop.")
    metrics = dict.fromkeys(["loss", *config.part("task").trait("metrics"), "last"])
    if train.select is not None and train.select not in metrics:
        raise UserError(
            f"train.select={train.select} is not a metric of {config.task}. {suggest(train.select, metrics)}"
        )


def _divisors(number: int) -> str:
    return ", ".join(str(each) for each in range(1, min(number, 256) + 1) if number % each == 0)
