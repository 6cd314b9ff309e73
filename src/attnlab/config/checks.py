"""Settings that are each valid but cannot go together."""

import re

from tokenizers import Regex

from attnlab.config.model_checks import check_model
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError, suggest

SMALLEST_BPE = 262


def check(config: RunConfig) -> None:
    check_model(config)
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
