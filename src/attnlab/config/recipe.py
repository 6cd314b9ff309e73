"""`model=strong`: which runs get it without asking, and how it adapts to the rest of a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from attnlab import registry
from attnlab.config.data import Columns
from attnlab.config.overlays import Overlays, fold
from attnlab.registry import Part

STRONG = "model/strong"
OWN_FILES = "data/file"
CORPORA = ("data/novels", "data/stories", OWN_FILES)  # their language models get it by default

# Pairs of sentences are few and are read many times, so the model has fewer tables and learns more slowly.
FOR_EXAMPLES = {"model.d_model": 128, "model.tie_embeddings": True, "model.token_pairs": False, "optimizer.lr": 0.015}
# Chosen on the validation split of Multi30k. There, the convolution costs more time than it saves.
WITH_SOURCE = {
    "model.heads": 4,
    "model.sublayers": "attention+ffn",
    "model.norm": "post",
    "model.init": "pytorch",
    "model.embedding_gain": 0.7,
    "model.token_pairs": True,
    "model.token_pair_rows": 8192,
    "optimizer.lr": 0.022,
    "optimizer.weight_decay": 0.05,
}

# In a third pass, the model would learn a text by heart. So a small text gets two passes, in small and slow steps.
# The first size, in bytes, that the text does not reach gives its keys.
BY_TEXT_SIZE: dict[int, dict[str, Any]] = {
    300_000: {"train.epochs": 2, "train.batch_size": 4, "optimizer.lr": 0.003},
    2_000_000: {"train.epochs": 2, "train.batch_size": 8, "optimizer.lr": 0.008},
    8_000_000: {"train.epochs": 2, "train.batch_size": 16, "optimizer.lr": 0.012},
}
LARGE_TEXT = {"model.dropout": 0.0}  # the corpus's steps read it twice at most
COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".parquet", ".xlsx")
COMPRESSION = 3  # about so many bytes of text are in one compressed byte


def is_strong_by_default(overlays: Overlays, task: Part, architecture: str, values: dict[str, Any]) -> bool:
    """Another preset, a study and `init_from` each say which model to train."""
    model = registry.find("model.architecture", architecture)
    is_transformer = model.is_builtin and not model.trait("is_recurrent")
    if overlays.corpus[-1].origin not in CORPORA or not is_transformer or not _continues_text(task):
        return False
    presets = [overlay.origin for overlay in overlays.files if overlay.origin.startswith(("model/", "study/"))]
    return values["init_from"] is None and presets in ([], [f"model/{architecture}"])


def with_strong_adapted(overlays: Overlays, task: Part) -> Overlays:
    """The overlays, with only those keys of `model=strong` that suit this run."""
    preset = next((overlay for overlay in overlays.files if overlay.origin == STRONG), None)
    if preset is None:
        return overlays
    values, origins = fold(overlays.in_order())
    keys = dict(preset.values)
    if not Columns.of(task).is_stream:
        keys |= FOR_EXAMPLES
        if task.trait("has_source"):
            keys |= WITH_SOURCE
    elif overlays.corpus[-1].origin == OWN_FILES and _continues_text(task):
        size = _text_bytes(values)
        keys |= next((small for limit, small in BY_TEXT_SIZE.items() if size < limit), LARGE_TEXT)

    # Muon's settings would ruin another algorithm, which gets those of the corpus and of its own file instead.
    names_optimizer = any(overlay.origin.startswith("optimizer/") for overlay in overlays.files)
    if names_optimizer or values["optimizer.name"] != keys["optimizer.name"]:
        keys = {key: value for key, value in keys.items() if not key.startswith("optimizer.")}
    if origins["optimizer.lr"] is not preset:  # a rate that was asked for is used as it is
        keys.pop("optimizer.lr_follows_budget", None)
    if not values["model.residual"]:  # layers that start at zero would pass nothing on
        del keys["model.init"]
    if values["model.norm"] == "none" or values["model.mup_width"]:
        del keys["model.qk_norm"]

    files = [replace(overlay, values=keys) if overlay is preset else overlay for overlay in overlays.files]
    return replace(overlays, files=files)


def _continues_text(task: Part) -> bool:
    return task.is_builtin and Columns.of(task).is_stream and "decode.temperature" in task.trait("keys", ())


def _text_bytes(values: dict[str, Any]) -> int:
    """An estimate, from the sizes of the files. Nothing is read."""
    path = Path(str(values["data.path"])).expanduser().absolute()
    outputs = Path(str(values["output_dir"])).expanduser().absolute()
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        is_hidden = any(name.startswith(".") for name in file.relative_to(path).parts)
        if file.is_file() and not is_hidden and (file == path or not file.is_relative_to(outputs)):
            total += file.stat().st_size * (COMPRESSION if file.suffix.lower() in COMPRESSED else 1)
        if total >= max(BY_TEXT_SIZE):
            break
    return total
