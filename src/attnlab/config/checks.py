"""Settings that are each valid but cannot go together."""

import re

from tokenizers import Regex

from attnlab.config.schema import TASKS, RunConfig
from attnlab.errors import UserError, suggest

SMALLEST_BPE = 262


def check(config: RunConfig) -> None:
    if config.model.architecture != "lstm":
        _check_transformer(config)
    elif config.model.d_model % 2 and config.task in ("translation", "summarization"):
        raise UserError(
            f"model.d_model={config.model.d_model} must be even: the LSTM encoder's two directions share it."
        )
    _check_training(config)
    if config.decode.beam > 1 and config.decode.temperature > 0:
        raise UserError("decode.beam searches and decode.temperature samples. Set decode.beam=1 to sample.")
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
    if model.d_model % model.heads and not (model.d_k and model.d_v):
        raise UserError(
            f"model.heads={model.heads} does not divide model.d_model={model.d_model}. "
            f"Valid: {_divisors(model.d_model)}. Or set both model.d_k and model.d_v."
        )
    if model.kv_heads and model.heads % model.kv_heads:
        raise UserError(
            f"model.kv_heads={model.kv_heads} does not divide model.heads={model.heads}. "
            f"Valid: {_divisors(model.heads)}."
        )
    if model.pe == "sin" and model.d_model % 2:
        raise UserError(
            f"model.d_model={model.d_model} must be even for model.pe=sin, which pairs a sine with a cosine. "
            f"Use {model.d_model + 1}, or another model.pe."
        )
    if model.pe == "rope" and model.key_width % 2:
        raise UserError(
            f"model.pe=rope rotates pairs, so a head's width must be even, not {model.key_width}. "
            "Change model.heads or model.d_k."
        )
    if model.attention == "linear" and model.pe in ("rel", "t5", "rope", "alibi"):
        raise UserError(
            f"model.attention=linear forms no score matrix for model.pe={model.pe} to act on. "
            "Valid: sin, learned, none."
        )
    if model.init == "zero_output" and not model.residual:
        raise UserError("With model.init=zero_output and no residuals every layer outputs 0. Set model.init=pytorch.")
    if model.max_positions and model.max_positions < config.data.max_length:
        raise UserError(
            f"data.max_length={config.data.max_length} is more than the model's {model.max_positions} learned "
            "positions. Lower it, or raise model.max_positions."
        )


def _check_training(config: RunConfig) -> None:
    train, optimizer = config.train, config.optimizer
    if train.epochs is None and train.max_steps is None:
        raise UserError("Say how long to train, with train.epochs or train.max_steps.")
    if train.batch_size is None and train.batch_tokens is None:
        raise UserError("Say how large a batch is, with train.batch_size or train.batch_tokens.")
    if optimizer.lr is None and optimizer.name != "noam":
        raise UserError("optimizer.lr=null is for optimizer=noam, which derives it. Give a number, such as 1e-3.")
    metrics = ("loss", *TASKS[config.task].metrics, "last")
    if train.select is not None and train.select not in metrics:
        raise UserError(
            f"train.select={train.select} is not a metric of {config.task}. {suggest(train.select, metrics)}"
        )


def _divisors(number: int) -> str:
    return ", ".join(str(each) for each in range(1, min(number, 256) + 1) if number % each == 0)
