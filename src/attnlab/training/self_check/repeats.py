"""What is done twice must come out the same: building with one seed, scoring, and loading saved weights.

Each function returns the fault and its remedy, or None.
"""

import torch
from torch import Tensor

from attnlab.data.tokens import Split
from attnlab.model.base import Model
from attnlab.tasks.base import Task
from attnlab.tasks.batch import Batch
from attnlab.training.machine import CPU, seed_everything
from attnlab.training.self_check.probe import Probe, Trace, differ, listed
from attnlab.training.self_check.sample import few_examples, randomise
from attnlab.training.self_check.variables import Variables
from attnlab.training.state import Weights
from attnlab.training.weights import load_weights, new_model, weights_of

SAME = 1e-5  # as a share of the largest value
ODD_SEED = 3_141_592_653  # one that no plugin would set


def seed_does_not_decide(task: Task, batch: Batch, shared: Variables) -> str | None:
    """One seed gives one model, and another seed gives another."""
    first = new_model(task, ODD_SEED)
    is_reseeded = torch.initial_seed() != ODD_SEED
    second = new_model(task, ODD_SEED)
    unequal = _unequal(weights_of(first), weights_of(second))
    where = listed(unequal)
    if not unequal:
        for model in (first, second):
            seed_everything(0, CPU)
            randomise(model)
        where = models_differ(task, first, second, batch) or models_differ(task, first, second, batch, True) or ""
    if where:
        return (
            f"Building the model twice with one seed gives two different models. They differ in {where}."
            f"{changes(shared)} Keep no counter in a class or in a global variable, and take random numbers from torch."
        )
    if is_reseeded:
        return (
            f"A constructor sets torch's seed ({users_parts(task)}), so runs with different seeds would start alike. "
            "Remove the call of `torch.manual_seed`."
        )
    return None


def pass_sets_the_seed(task: Task, model: Model, batch: Batch) -> str | None:
    def seeded_pass() -> Tensor:
        seed_everything(ODD_SEED, CPU)
        return task.loss(model, batch).objective

    Probe(task, model).run(seeded_pass, training=True)
    if torch.initial_seed() == ODD_SEED:
        return None
    return (
        f"A forward pass sets torch's seed ({users_parts(task)}), so dropout would be the same in every step and "
        "for every seed. Remove the call of `torch.manual_seed`."
    )


def score_is_not_repeatable(task: Task, model: Model, batch: Batch) -> str | None:
    probe = Probe(task, model)
    once = probe.forward(*batch.inputs)
    changed: list[str] = []

    def again() -> Tensor:
        once()
        changed[:] = probe.variables.changed()
        probe.calls.clear()
        return once()

    if not differ(probe.run(once), probe.run(again), tolerance=SAME):
        return None
    # The trace joins the two passes in time, so it holds both halves.
    halves: tuple[Trace, Trace] = {}, {}
    for call, (x, output) in probe.trace(again).items():
        for half, x_half, output_half in zip(halves, x.chunk(2, dim=1), output.chunk(2, dim=1), strict=False):
            half[call] = x_half, output_half
    cause = f" Scoring changes {listed(changed)}." if changed else ""
    return (
        f"Scoring the same text twice gives two different outputs of {probe.first_to_differ(*halves, (), SAME)}."
        f"{cause} Use random numbers and change attributes only if `self.training` is true."
    )


def batch_is_not_repeatable(task: Task, split: Split) -> str | None:
    examples = few_examples(task, split)[:2]
    first, second = (task.collate(split, examples, None) for _ in range(2))
    if all(map(torch.equal, (*first.inputs, first.targets), (*second.inputs, second.targets))):
        return None
    return (
        f"In scoring, the `collate` of task={task.config.task} makes two different batches of the same examples. "
        "If `epoch` is None, use no random numbers, or make a generator whose seed is the example's index."
    )


def loading_changes(task: Task, model: Model, batch: Batch, shared: Variables | None = None) -> str | None:
    """Names where a model differs from the one that `evaluate` would load. `shared` is reset as in a new process."""
    expected = _outputs(task, model, batch)
    trace = Probe(task, model).trace(lambda: model(*batch.to(model.device).inputs))
    if shared:
        shared.restore()
    loaded = new_model(task, task.config.seed, model.device)
    try:
        load_weights(loaded, weights_of(model))
        outputs = _outputs(task, loaded, batch)
    except Exception as error:
        return f"loading ({type(error).__name__}: {error})"
    if not differ(expected, outputs, tolerance=SAME if model.device == CPU else 100 * SAME):
        return None
    probe = Probe(task, loaded)
    return probe.first_to_differ(trace, probe.trace(lambda: loaded(*batch.to(model.device).inputs)), (), SAME)


def models_differ(task: Task, one: Model, other: Model, batch: Batch, training: bool = False) -> str | None:
    first, second = Probe(task, one), Probe(task, other)
    first_pass, second_pass = first.forward(*batch.inputs), second.forward(*batch.inputs)
    if not differ(first.run(first_pass, training), second.run(second_pass, training), tolerance=SAME):
        return None
    return first.first_to_differ(first.trace(first_pass, training), second.trace(second_pass, training), (), SAME)


def changes(variables: Variables) -> str:
    """A sentence that names the likely cause, if there is one."""
    names = variables.changed()
    return f" These variables changed: {listed(names)}." if names else ""


def users_parts(task: Task) -> str:
    return ", ".join(f"{part} in {part.file.name}" for part in task.config.plugin_parts) or "in the model"


def _outputs(task: Task, model: Model, batch: Batch) -> Tensor:
    probe = Probe(task, model)
    return probe.run(probe.forward(*batch.to(model.device).inputs))


def _unequal(one: Weights, other: Weights) -> list[str]:
    names = [name for name in one | other if name not in one or name not in other]
    return names + [name for name in one if name in other and differ(one[name], other[name])]
