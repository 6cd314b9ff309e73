"""Putting a trainer where a sibling's training ended. sharing.py finds the sibling."""

import math

import safetensors.torch

from attnlab.job.sharing import Sibling
from attnlab.training.state import TrainState
from attnlab.training.trainer import Trainer
from attnlab.training.weights import load_weights


def adopt(trainer: Trainer, sibling: Sibling) -> bool:
    """False if the weights alone do not give the sibling's model. The trainer is then spoilt."""
    record, selection = sibling.record, sibling.record["selection"]
    epoch, part = divmod(record["epochs"], 1)
    trainer.state = TrainState(
        step=record["steps"],
        epoch=int(epoch),
        batch=round(part * len(trainer.batches(int(epoch)))),
        tokens=round((record["tokens_per_second"] or 0) * record["train_seconds"]),
        seconds=record["train_seconds"],
        history=sibling.history,
        best=selection.get("best"),
        best_step=selection.get("step", 0),
        latest=selection.get("final"),
    )
    if sibling.weights is None:
        return True
    load_weights(trainer.model, safetensors.torch.load(sibling.weights))
    # A plugin or an edit of the source may learn something that is not saved with the weights, such as an attribute.
    loss = trainer.evaluate("validation", searches=False).metrics["loss"]
    recorded = record["metrics"]["validation"]["loss"]
    return recorded is not None and math.isclose(loss, recorded, rel_tol=1e-6)  # another machine rounds differently
