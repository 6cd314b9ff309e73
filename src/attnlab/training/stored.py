"""A finished model from its folder. Only JSON and safetensors are read, so nothing in the folder is executed."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from attnlab.config.size import check_size
from attnlab.data.tokenizer import Tokenizer
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.runs.origin import StoredModel
from attnlab.runs.records import TOKENIZER, WEIGHTS
from attnlab.tasks import build_task
from attnlab.tasks.base import Task
from attnlab.tasks.limits import Limits
from attnlab.training.gpt2 import from_gpt2
from attnlab.training.machine import random_state_kept
from attnlab.training.state import Weights
from attnlab.training.weights import load_weights, new_model


def read_tokenizer(stored: StoredModel) -> Tokenizer:
    path = stored.folder / TOKENIZER
    try:
        return Tokenizer(path.read_text(encoding="utf-8"))
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"{path} is not a tokenizer ({error}). Copy it again.") from error


def read_weights(stored: StoredModel) -> Weights:
    path = stored.folder / WEIGHTS
    try:
        weights = load_file(path)
        return from_gpt2(weights, stored.config.model.layers) if stored.is_gpt2 else weights
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} is truncated or incomplete ({error}). Copy it again.") from error


def restore(stored: StoredModel, device: torch.device) -> tuple[Task, Model]:
    check_size(stored.config, memory=None)
    task = build_task(stored.config, read_tokenizer(stored), stored.labels, stored.target_language)
    task.limits = Limits.recorded(stored.record["data"] if stored.record else {})
    with random_state_kept():
        model = new_model(task, stored.config.seed, device)  # random features that are not saved come out as before
    try:
        load_weights(model, read_weights(stored))
    except ValueError as error:
        raise UserError(
            f"{stored.folder / WEIGHTS} does not fit the model as the code now builds it: {error}. "
            "Use the version of the code that trained it."
        ) from error
    return task, model.eval()
