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
    if saved := trainer.processes.state_from_leader(recorder.saved_state()):
        trainer.load_state_dict(saved)
    del saved  # it is as large as the model and its optimizer
    recorder.begin(trainer)

    state, every, saved_at = trainer.state, trainer.config.train.checkpoint_every, time.monotonic()
    try:
        while state.reviewed < state.step or not trainer.is_finished:
            if state.reviewed == state.step:  # else the run was stopped between a step and its validation
                trainer.step()
            trainer.check_loss()
            metrics = trainer.validate() if trainer.validation_is_due else {}
            with trainer.interrupts.held():
                if metrics:
                    trainer.select(metrics)
                if trainer.logging_is_due:
                    trainer.log(metrics)
                state.reviewed = state.step
            recorder.report()
            if state.step % every == 0 if every else time.monotonic() - saved_at > SAVE_SECONDS:
                recorder.save()
                saved_at = time.monotonic()
    except Stopped:
        recorder.save()
        raise
    recorder.save()  # from here on the model holds the chosen weights, so the state must not be saved again

    if trainer.processes.leads:
        load_weights(trainer.model, trainer.chosen_weights())
        score(trainer, recorder)


def score(trainer: Trainer, recorder: Recorder) -> None:
    """The model holds the chosen weights."""
    check_trained(trainer.task, trainer.model, trainer.findings)
    started = time.perf_counter()
    evaluations = {split: trainer.evaluate(split) for split in ("validation", "test")}
    recorder.finish(evaluations, time.perf_counter() - started)
