"""Putting a trainer where a sibling's training ended. job/sharing.py finds the sibling."""

import math
from typing import Any

import safetensors.torch

from attnlab.runs.records import Record
from attnlab.training.state import TrainState
from attnlab.training.trainer import Trainer
from attnlab.training.weights import load_weights


def adopt(trainer: Trainer, record: Record, history: list[dict[str, Any]], weights: bytes | None) -> bool:
    """A sibling that diverged has no weights. False if they do not give its model, and the trainer is then spoilt."""
    selection = record["selection"]
    epoch, part = divmod(record["epochs"], 1)
    trainer.state = TrainState(
        step=record["steps"],
        epoch=int(epoch),
        batch=round(part * len(trainer.batches(int(epoch)))),
        tokens=round((record["tokens_per_second"] or 0) * record["train_seconds"]),
        seconds=record["train_seconds"],
        history=history,
        best=selection.get("best"),
        best_step=selection.get("step", 0),
        latest=selection.get("final"),
    )
    if weights is None:
        return True
    load_weights(trainer.model, safetensors.torch.load(weights))
    # With model.check=false, a model may learn something that is not saved with its weights.
    loss = trainer.evaluate("validation", searches=False).metrics["loss"]
    recorded = record["metrics"]["validation"]["loss"]
    return recorded is not None and math.isclose(loss, recorded, rel_tol=1e-6)  # another machine rounds differently
