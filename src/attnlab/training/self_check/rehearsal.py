"""A few real steps of training, to see that a resumed run and a loaded model equal the uninterrupted one."""

import copy
import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from attnlab.config.build import changed
from attnlab.data.tokens import Split
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch
from attnlab.training.attributes import changed_attributes
from attnlab.training.optimizers import groups_of
from attnlab.training.self_check.probe import listed
from attnlab.training.self_check.repeats import loading_changes, users_parts
from attnlab.training.self_check.sample import few_examples, randomise
from attnlab.training.self_check.variables import Variables
from attnlab.training.state import Weights
from attnlab.training.trainer import Trainer
from attnlab.training.weights import copy_weights, load_weights, new_model

STEPS_BEFORE_SAVING = 2
STEPS_AFTER_SAVING = 4  # in all, enough for an optimizer that acts every sixth step
REMEDY = (
    "attnlab saves parameters, buffers, an optimizer's `state`, and attributes that hold numbers, tensors, or lists "
    "and dictionaries of them. Keep what changes in one of these, and not in a class or a global variable. "
    "Take random numbers from torch, without a generator of your own."
)


def rehearse(task: Task, split: Split, batch: Batch, shared: Variables) -> str | None:
    """Returns the fault and its remedy. `shared` has the class attributes and globals as a new process has them."""
    with _one_thread():
        shared.restore()
        trainer = _small_trainer(task, split)
        left_out = _in_no_optimizer(trainer)
        if left_out:
            return (
                f"optimizer.name={task.config.optimizer.name} leaves out {listed(left_out)}, so training cannot "
                "change them. Give it every group. To freeze a parameter, give its group a learning rate of 0."
            )
        own = Variables({"": trainer.model} | trainer.helpers)
        start = {name: parameter.detach().clone() for name, parameter in trainer.model.named_parameters()}
        _train(trainer, STEPS_BEFORE_SAVING)
        file = io.BytesIO()
        try:
            torch.save(trainer.state_dict(), file)
        except (pickle.PicklingError, AttributeError, TypeError):
            return _unreadable_state(task)
        _train(trainer, STEPS_AFTER_SAVING)
        expected = copy_weights(trainer.model)

        suspects = _suspects(trainer, own, shared)
        load_weights(trainer.model, trainer.present_weights())
        where = loading_changes(task, trainer.model, batch, shared)
        if where:
            return f"After a few steps, the saved model differs from the trained one in {where}.{suspects} {REMEDY}"

        del trainer, own  # two at once would need twice the memory
        shared.restore()
        resumed = _small_trainer(task, split)
        file.seek(0)
        try:
            resumed.load_state_dict(torch.load(file, weights_only=True))
        except (pickle.UnpicklingError, TypeError):
            return _unreadable_state(task)
        _train(resumed, STEPS_AFTER_SAVING)
        if _went_elsewhere(start, expected, copy_weights(resumed.model)):
            return f"A resumed run would differ from an uninterrupted one ({users_parts(task)}).{suspects} {REMEDY}"
    return None


def _small_trainer(task: Task, split: Split) -> Trainer:
    """With small batches, and with the run's own schedule."""
    train = task.config.train
    steps = max(train.max_steps or 0, STEPS_BEFORE_SAVING + STEPS_AFTER_SAVING)
    small = {"batch_size": len(few_examples(task, split)), "batch_tokens": None, "accumulate": 1}
    small |= {"max_steps": steps, "epochs": None} if train.epochs is None else {}
    plain = {"precision": "fp32", "compile": False, "diagnostics": False}
    task = copy.copy(task)
    task.config = changed(task.config, {f"train.{key}": value for key, value in (small | plain).items()})
    model = new_model(task, task.config.seed)
    randomise(model)
    return Trainer(task, model, {"train": split}, task.loss)


def _train(trainer: Trainer, steps: int) -> None:
    for _ in range(steps):
        if not trainer.is_finished:
            trainer.step()


def _in_no_optimizer(trainer: Trainer) -> list[str]:
    held = {parameter for group in groups_of(trainer.optimizers) for parameter in group["params"]}
    named = trainer.model.named_parameters()
    return [name for name, parameter in named if parameter.requires_grad and parameter not in held]


def _suspects(trainer: Trainer, own: Variables, shared: Variables) -> str:
    """A sentence with the variables that have changed and are not saved."""
    saved = copy_weights(trainer.model) | changed_attributes(trainer.helpers, trainer.helpers_at_start)
    kept = {name.partition(":")[0] for name in saved}
    kept |= {f"{path}.{name}" for path in trainer.helpers for name in ("state", "param_groups", "_opt_called")}
    names = [name for name in own.changed() if not any(f"{name}.".startswith(f"{start}.") for start in kept)]
    names = [*shared.changed(), *names]
    return f" These variables change and are not saved: {listed(names)}." if names else ""


def _went_elsewhere(start: Weights, expected: Weights, resumed: Weights) -> bool:
    """By more than a thousandth of the way. The warm-up makes that way short."""
    way = sum(float((expected[name] - start[name]).abs().double().square().sum()) for name in start)
    error = sum(float((expected[name] - resumed[name]).abs().double().square().sum()) for name in start)
    return error > 1e-6 * way


def _unreadable_state(task: Task) -> str:
    return (
        f"The state of optimizer.name={task.config.optimizer.name} cannot be saved and read again, so the run could "
        "not be resumed. Keep only numbers and tensors in its `state` and in its groups."
    )


@contextmanager
def _one_thread() -> Iterator[None]:
    """With several threads, some backward passes add their numbers in an order that varies."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
