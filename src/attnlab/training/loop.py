"""The course of a run, from top to bottom: resume, step, validate, save, stop, score."""

import time
from typing import Any

from attnlab.tasks.base import Evaluation
from attnlab.training.interrupts import Stopped
from attnlab.training.self_check import check_trained
from attnlab.training.trainer import Trainer
from attnlab.training.weights import load_weights

SAVE_SECONDS = 60


class Recorder:
    """Where a run's progress goes. This one keeps nothing, and job/recorder.py writes the run's folder."""

    def saved_state(self) -> dict[str, Any] | None:
        return None

    def begin(self, trainer: Trainer) -> None: ...

    def report(self) -> None: ...

    def save(self) -> None: ...

    def finish(self, evaluations: dict[str, Evaluation], seconds: float) -> None: ...


def train(trainer: Trainer, recorder: Recorder) -> None:
    """Raises `Diverged` if the loss stops being finite, and `Stopped` after saving if a signal arrives."""
    saved = trainer.processes.state_from_leader(recorder.saved_state())
    if saved:
        trainer.load_state_dict(saved)
    del saved  # it is as large as the model and its optimizer
    recorder.begin(trainer)

    state = trainer.state
    saved_at = time.monotonic()
    try:
        if state.reviewed < state.step:  # the run was stopped between a step and its validation
            review(trainer)
            recorder.report()
        while not trainer.is_finished:
            trainer.step()
            review(trainer)
            recorder.report()
            if saving_is_due(trainer, saved_at):
                recorder.save()
                saved_at = time.monotonic()
    except Stopped:
        recorder.save()
        raise
    recorder.save()  # from here on the model holds the chosen weights, so the state must not be saved again

    if trainer.processes.leads:
        load_weights(trainer.model, trainer.chosen_weights())
        score(trainer, recorder)


def review(trainer: Trainer) -> None:
    """What follows a step: validate and log, if they are due."""
    trainer.check_loss()
    metrics = trainer.validate() if trainer.validation_is_due else {}
    with trainer.interrupts.held():
        if metrics:
            trainer.select(metrics)
        if trainer.logging_is_due:
            trainer.log(metrics)
        trainer.state.reviewed = trainer.state.step


def saving_is_due(trainer: Trainer, saved_at: float) -> bool:
    every = trainer.config.train.checkpoint_every
    if every:
        return trainer.state.step % every == 0
    return time.monotonic() - saved_at > SAVE_SECONDS


def score(trainer: Trainer, recorder: Recorder) -> None:
    """The model holds the chosen weights."""
    check_trained(trainer.task, trainer.splits["train"], trainer.model, trainer.findings)
    started = time.perf_counter()
    evaluations = {split: trainer.evaluate(split) for split in ("validation", "test")}
    recorder.finish(evaluations, time.perf_counter() - started)
