"""Plain attributes that change in training, such as a count of steps. They are saved with the weights.

An attribute is stored as an outline in JSON, under `PATH.NAME:`, and as its tensors, under `PATH.NAME:0` and so on.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from attnlab.training.state import Weights

Owners = Mapping[str, object]  # modules, optimizers or a task, by their paths; the model's own is empty
Packed = tuple[str, list[Tensor]]  # the outline of a value, and copies of its tensors

TORCHS_OWN = {*vars(nn.Module()), "defaults", "state", "param_groups"}
NOT_LEARNT = {"uses_cache", "attributes_at_start"}


def read_attributes(owners: Owners) -> dict[str, Packed]:
    """Those that hold numbers, texts, tensors or arrays, or lists, tuples and dictionaries of them."""
    found = {}
    for name, value in _attributes(owners):
        tensors: list[Tensor] = []
        with suppress(TypeError, RecursionError):  # the self-check finds out if one that cannot be saved matters
            found[name] = json.dumps(_outline(value, tensors)), tensors
    return found


def changed_attributes(owners: Owners, at_start: dict[str, Packed]) -> Weights:
    stored = {}
    for name, (outline, tensors) in read_attributes(owners).items():
        if not _are_equal((outline, tensors), at_start.get(name)):
            stored[f"{name}:"] = torch.tensor(list(outline.encode()), dtype=torch.uint8)
            stored |= {f"{name}:{index}": tensor for index, tensor in enumerate(tensors)}
    return stored


def load_attributes(owners: Owners, at_start: dict[str, Packed], stored: Weights, device: torch.device) -> None:
    """An attribute that is not among the stored ones gets its starting value back."""
    now = read_attributes(owners)
    wanted = {name: packed for name, packed in at_start.items() if name in now} | _unstored(stored)
    for name in now.keys() | wanted.keys():
        path, _, attribute = name.rpartition(".")
        if path not in owners:
            raise ValueError(f"the attribute {name} does not match")
        if name not in wanted:
            delattr(owners[path], attribute)
        elif not _are_equal(wanted[name], now.get(name)):
            outline, tensors = wanted[name]
            present = getattr(owners[path], attribute, None)
            place = present.device if isinstance(present, Tensor) else device
            setattr(owners[path], attribute, _value(json.loads(outline), tensors, place))


def is_attribute(stored_name: str) -> bool:
    return ":" in stored_name


def _attributes(owners: Owners) -> Iterator[tuple[str, Any]]:
    for path, owner in owners.items():
        for name, value in vars(owner).items():
            if name not in TORCHS_OWN and name not in NOT_LEARNT:
                yield f"{path}.{name}".removeprefix("."), value
    model = owners.get("")
    if isinstance(model, nn.Module):
        with_weights = model.state_dict().keys()
        for name, buffer in model.named_buffers():
            if name not in with_weights:  # it has `persistent=False`
                yield name, buffer


def _outline(value: Any, tensors: list[Tensor]) -> Any:
    """The value in JSON's types. Each tensor goes to `tensors`, and leaves its index behind."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return {type(value).__name__: [_outline(item, tensors) for item in value]}
    if type(value) is dict:
        return {"dict": [_outline(pair, tensors) for pair in value.items()]}
    if isinstance(value, np.ndarray | np.generic):
        tensors.append(torch.from_numpy(np.array(value, order="C")))
        return {"array" if isinstance(value, np.ndarray) else "number": len(tensors) - 1}
    if type(value) is Tensor and not value.requires_grad and value.layout == torch.strided:
        tensors.append(value.to("cpu", copy=True).contiguous())
        return {"tensor": len(tensors) - 1}
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def _value(outline: Any, tensors: list[Tensor], device: torch.device) -> Any:
    """The reverse of `_outline`."""
    if not isinstance(outline, dict):
        return outline
    [(kind, content)] = outline.items()
    if kind == "tensor":
        return tensors[content].to(device, copy=True)
    if kind == "array":
        return tensors[content].numpy().copy()
    if kind == "number":
        return tensors[content].numpy()[()]
    container = {"list": list, "tuple": tuple, "dict": dict}[kind]
    return container(_value(item, tensors, device) for item in content)


def _unstored(stored: Weights) -> dict[str, Packed]:
    found = {}
    for key in stored:
        if key.endswith(":"):
            tensors: list[Tensor] = []
            while f"{key}{len(tensors)}" in stored:
                tensors.append(stored[f"{key}{len(tensors)}"])
            found[key.removesuffix(":")] = bytes(stored[key].tolist()).decode(), tensors
    return found


def _are_equal(one: Packed, other: Packed | None) -> bool:
    return other is not None and one[0] == other[0] and all(map(torch.equal, one[1], other[1]))
