"""What a user's optimizer may need besides `step`: other weights for scoring, and NumPy values in its state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer

from attnlab.training.interrupts import Interrupts
from attnlab.training.optimizers import groups_of


@contextmanager
def weights_for_scoring(optimizers: list[Optimizer], interrupts: Interrupts) -> Iterator[None]:
    """A schedule-free optimizer (Defazio et al. 2024) trains at one point, and its `eval()` moves to another."""
    switching: list[Any] = [one for one in optimizers if hasattr(one, "eval") and hasattr(one, "train")]
    if not switching:
        yield
        return
    parameters = [parameter for group in groups_of(switching) for parameter in group["params"]]
    before = [parameter.detach().clone() for parameter in parameters]
    switched = []
    try:
        with interrupts.held():
            for optimizer in switching:
                optimizer.eval()
                switched.append(optimizer)
        yield
    finally:
        with interrupts.held():
            for optimizer in reversed(switched):
                optimizer.train()
            # The way there and back rounds, and training must not depend on how often the model is scored.
            for parameter, value in zip(parameters, before, strict=True):
                parameter.detach().copy_(value)


def without_numpy(state: Any) -> Any:
    """A saved state is read without running any code, and then torch cannot read NumPy's types."""
    if isinstance(state, np.generic | np.ndarray):
        return {"numpy": torch.from_numpy(np.array(state)), "is_array": isinstance(state, np.ndarray)}
    if type(state) is dict:
        return {key: without_numpy(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(without_numpy, state))
    return state


def with_numpy(state: Any) -> Any:
    """The reverse. The types come back too, since a float32 rounds differently from Python's float."""
    if type(state) is dict and state.keys() == {"numpy", "is_array"}:
        array = state["numpy"].numpy()
        return array if state["is_array"] else array[()]
    if type(state) is dict:
        return {key: with_numpy(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(with_numpy, state))
    return state
