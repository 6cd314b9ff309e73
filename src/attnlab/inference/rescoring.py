"""Scoring a finished run again, with other decoding settings or on other text. Its folder is never changed."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from attnlab.config.build import build
from attnlab.config.compose import CONF
from attnlab.config.data import CatalogueEntry, DataConfig
from attnlab.config.schema import RunConfig
from attnlab.config.setting import as_dict, settings
from attnlab.data.corpus import read_examples, stage_text
from attnlab.data.leakage import is_leak, known_rows, trained_on
from attnlab.data.tokens import encode_split
from attnlab.errors import UserError, counted
from attnlab.inference.predictor import Predictor
from attnlab.metrics import users_scores
from attnlab.runs.composer import compose_run
from attnlab.tasks import build_task
from attnlab.tasks.answering import Answering, cut_notice
from attnlab.tasks.base import Evaluation
from attnlab.tasks.ceiling import ceiling

log = logging.getLogger("attnlab")
# How a file is laid out. What was true of the training file need not be of another.
LAYOUT_KEYS = ("path", "target_path", "header", "skip_rows", "delimiter", "quoted", "sheet", "encoding")


def rescore(
    predictor: Predictor, split: str | None, data: dict[str, Any], decode: dict[str, list[Any]], output_dir: str
) -> Iterator[tuple[dict[str, Any], Evaluation]]:
    """An evaluation for each combination of the `decode` values. With no split, of all of `data["path"]`."""
    _check_effects(predictor, split, data, decode)
    choices = [dict(zip(decode, values, strict=True)) for values in product(*decode.values())]
    decodings = predictor.decodings(choices)
    if predictor.other_code:
        _check_same_model(predictor, output_dir)
    kept = as_dict(predictor.config.data)
    if split is None:
        numbered = [key for key in ("source", "target") if isinstance(kept[key], int)]
        kept = {key: value for key, value in kept.items() if key not in (*LAYOUT_KEYS, *numbered)}
    config = replace(predictor.config, data=build(DataConfig, kept | data, "data."), output_dir=output_dir)
    texts = _own_split(predictor, config, split) if split else _other_file(predictor, config, data)
    language = data.get("target_language") or predictor.task.target_language
    task = build_task(config, predictor.task.tokenizer, predictor.task.labels, language)
    task.limits = predictor.task.limits
    encoded = replace(encode_split(texts, task.tokenizer, config.columns), name=split)
    log.info(f"Scoring {counted(len(texts), 'row')} of {f'the {split} split' if split else config.data.path}.")
    cut = task.truncated(encoded, training=False)
    if cut:
        log.warning(f"The input is cut to {task.max_length} tokens (data.max_length) in {counted(cut, 'row')}.")
    for choice, decoding in zip(choices, decodings, strict=True):
        with predictor.running(), torch.inference_mode():
            warning = ceiling(task, encoded, decoding).warning
            if warning:
                log.warning(warning)
            evaluation = task.evaluate(predictor.model, encoded, decoding)
            if evaluation.details.get("cut_outputs"):
                log.warning(cut_notice(evaluation.details["cut_outputs"], len(texts)))
            evaluation.metrics |= users_scores(evaluation.predictions, evaluation.all_references())
        yield choice, evaluation


def _check_same_model(predictor: Predictor, output_dir: str) -> None:
    """The model's code was edited since training. If the edit matters to this run, its loss is no longer the same."""
    assert predictor.stored.record
    task, config = predictor.task, replace(predictor.config, output_dir=output_dir)
    texts = _own_split(predictor, config, "validation")
    with predictor.running(), torch.inference_mode():
        loss = task.evaluate(predictor.model, encode_split(texts, task.tokenizer, config.columns), None).metrics["loss"]
    recorded = predictor.stored.record["metrics"]["validation"]["loss"]
    if not math.isclose(loss, recorded, rel_tol=1e-4, abs_tol=1e-5):
        raise UserError(
            f"The code now builds another model than the one that was trained: its validation loss is {loss:.4f}, and "
            f"the run recorded {recorded:.4f}. Restore the code that trained it, or train it again."
        )


def _check_effects(predictor: Predictor, split: str | None, data: dict[str, Any], decode: dict[str, Any]) -> None:
    config = predictor.config
    if split and "overlap" in data:
        raise UserError("data.overlap cannot change the run's own splits. Give it with data.path, and without split.")
    if decode and not isinstance(predictor.task, Answering):
        raise UserError(f"No score of a {config.task} run depends on decode.{next(iter(decode))}. Leave it out.")
    for setting in settings(config.data):
        if setting.key in data and setting.rule.when and not setting.rule.when.holds(config):
            raise UserError(
                f"data.{setting.key} has no effect on this run: it applies only to {setting.rule.when.text}."
            )
        if setting.key in data and setting.key == "eval_lengths" and not split:
            raise UserError(
                "data.eval_lengths generates its own examples, so it cannot be combined with data.path. "
                "Leave one of them out."
            )
        if setting.key in data and setting.key in LAYOUT_KEYS and split and config.corpus.kind != "file":
            raise UserError(f"data.{setting.key} is for a file of your own. Give data.path, and leave out split.")


def _own_split(predictor: Predictor, config: RunConfig, split: str) -> pa.Table:
    # Where to download from is our catalogue's to say, never a record's, which may come from anyone.
    entry = CatalogueEntry(kind=config.corpus.kind, folder=config.corpus.folder)
    if config.corpus.kind != "file" and config.data.name in [file.stem for file in (CONF / "data").glob("*.yaml")]:
        entry = compose_run([f"data={config.data.name}"]).corpus
    with predictor.running():
        corpus = stage_text(replace(config, corpus=entry))
    assert predictor.stored.record
    table = corpus.table(split)
    if corpus.fingerprints[split] != predictor.stored.record["data"]["fingerprints"][split]:
        changed = f"The text of the {split} split has changed since the run was trained"
        is_trained = _trained_rows(predictor, config, table)
        if split != "train" and (is_trained is None or is_trained.any()):
            raise UserError(f"{changed}, and training rows may now be in it. Put the original files back.")
        log.warning(f"{changed}, so the scores are not comparable.")
    return table


def _other_file(predictor: Predictor, config: RunConfig, typed: dict[str, Any]) -> pa.Table:
    """Without the rows that the model was trained on."""
    table = read_examples(config, predictor.task.labels)
    if typed.get("overlap", "remove") != "remove":
        return table
    is_trained = _trained_rows(predictor, config, table)
    if is_trained is None:
        log.info("The run's training text cannot be found, so attnlab cannot check whether this file repeats it.")
    if is_trained is None or not is_trained.any():
        return table
    found = f"The run was trained on {is_trained.sum():,} of the {counted(len(table), 'row')} of {config.data.path}."
    remedy = "To score all rows, add data.overlap=keep. For the test rows of the run's own data, add split=test."
    table = table.filter(~is_trained)
    if not any(text.strip() for text in table["source"].to_pylist()):
        raise UserError(f"{found} {remedy}")
    log.info(f"{found} Those are left out. {remedy}")
    return table


def _trained_rows(predictor: Predictor, config: RunConfig, table: pa.Table) -> np.ndarray | None:
    """A mask of the rows that the model was trained on, unless they are so few that it is chance. None if unknown."""
    with predictor.running():
        known = trained_on(predictor.stored, config)
    if known is None:
        return None
    is_known = known_rows(table, known)
    return is_known if is_leak(table, is_known) else np.zeros_like(is_known)
