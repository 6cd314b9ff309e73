"""A finished decoder as a Hugging Face folder. Nothing here needs `transformers`."""

import json
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from attnlab.config.build import show
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.files import write_atomically
from attnlab.inference.export.gpt2 import GPT2
from attnlab.inference.export.layout import FREE_KEYS, Format, plain_weights
from attnlab.inference.export.llama import Llama
from attnlab.inference.export.tokenizer import generation_settings, tokenizer_files
from attnlab.inference.predictor import Predictor
from attnlab.training.state import Weights

FORMATS = (GPT2, Llama)
CHECKED_TOKENS = 256


@torch.no_grad()
def export(predictor: Predictor, folder: Path) -> str:
    """Returns the name of the format."""
    kind = choose_format(predictor.config)
    task, model = predictor.task, predictor.model
    layout = kind(model.config)
    weights = layout.weights(plain_weights(model))
    _check_logits(predictor, layout, weights)
    generation = generation_settings(task)
    token_ids = {key: value for key, value in generation.items() if key.endswith("_token_id")}
    common = {"vocab_size": task.tokenizer.size, "tie_word_embeddings": model.config.tie_embeddings, "dtype": "float32"}
    documents = tokenizer_files(task) | {
        "generation_config.json": generation,
        "config.json": layout.settings() | common | token_ids,
    }
    _write(folder, weights, documents)
    return kind.name


def choose_format(config: RunConfig) -> type[Format]:
    if config.model.architecture not in Format.required["model.architecture"]:
        raise UserError(
            f"Only a decoder can be exported, and this run has model.architecture={config.model.architecture}. "
            "Train one with model=gpt2 or model=llama."
        )
    found = {kind: _obstacles(config, kind) for kind in FORMATS}
    for kind, obstacles in found.items():
        if not obstacles:
            return kind
    reasons = (f"{kind.name} does not support {', '.join(obstacles)}." for kind, obstacles in found.items())
    raise UserError(f"This model fits neither format. {' '.join(reasons)} Train one with model=gpt2 or model=llama.")


def _obstacles(config: RunConfig, kind: type[Format]) -> list[str]:
    """A key that a format does not mention must be at its default, so a new key cannot be lost on the way."""
    return [
        f"{each.key}={show(each.value)}"
        for each in settings(config.model, "model.")
        if each.key not in (*FREE_KEYS, *kind.free_keys)
        and each.value not in kind.required.get(each.key, (each.default,))
    ] + kind.other_obstacles(config.model)


def _check_logits(predictor: Predictor, layout: Format, weights: Weights) -> None:
    """The keys do not show edited or patched model code. The logits do."""
    length = min(predictor.task.longest_input, CHECKED_TOKENS)
    tokens = torch.randint(predictor.task.tokenizer.size, (2, length), generator=torch.Generator().manual_seed(0))
    with predictor.running():
        ours = predictor.model.head(predictor.model(tokens))
    if not torch.allclose(layout.logits(weights, tokens), ours, rtol=0, atol=1e-4 * max(1, float(ours.abs().max()))):
        raise UserError(
            f"This run's settings fit {layout.name}, but the exported model would give different outputs. "
            "A plugin or an edit has changed the model's code, and the format cannot store that change."
        )


def _write(folder: Path, weights: Weights, documents: dict[str, Any]) -> None:
    folder.mkdir(parents=True)  # fails if it exists
    try:
        tensors = {name: each.contiguous().clone() for name, each in weights.items()}
        write_atomically(folder / "model.safetensors", safetensors.torch.save(tensors, {"format": "pt"}))
        for name, content in documents.items():
            write_atomically(folder / name, json.dumps(content, ensure_ascii=False, indent=2).encode())
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
