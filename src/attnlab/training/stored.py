"""A finished model from its folder. Only JSON and safetensors are read, so nothing in the folder is executed."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from attnlab.config.size import check_size
from attnlab.data.tokenizer import Tokenizer
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.model.gpt2 import from_gpt2
from attnlab.runs.origin import Origin
from attnlab.runs.records import TOKENIZER, WEIGHTS
from attnlab.tasks import build_task
from attnlab.tasks.base import Task
from attnlab.training.state import Weights
from attnlab.training.weights import load_weights


def read_tokenizer(origin: Origin) -> Tokenizer:
    path = origin.folder / TOKENIZER
    try:
        return Tokenizer(path.read_text(encoding="utf-8"))
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"{path} is not a tokenizer ({error}). Copy it again.") from error


def read_weights(origin: Origin) -> Weights:
    path = origin.folder / WEIGHTS
    try:
        return from_gpt2(load_file(path), origin.config.model.layers) if origin.is_gpt2 else load_file(path)
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} is truncated or incomplete ({error}). Copy it again.") from error


def restore(origin: Origin, device: torch.device) -> tuple[Task, Model]:
    check_size(origin.config, memory=None)
    task = build_task(origin.config, read_tokenizer(origin), origin.labels, origin.target_language)
    with torch.random.fork_rng([]):
        model = task.build_model()
    try:
        load_weights(model, read_weights(origin))
    except ValueError as error:
        raise UserError(
            f"{origin.folder / WEIGHTS} does not fit the model as the code now builds it: {error}. "
            "Use the version of the code that trained it."
        ) from error
    return task, model.to(device).eval()
