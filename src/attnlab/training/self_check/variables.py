"""Every variable that a model's code can change: attributes of modules and classes, globals, and what they hold."""

import inspect
import sys
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from attnlab.model.context import Context
from attnlab.training.attributes import NOT_LEARNT, TORCHS_OWN

MOST_NUMBERS = 2**20  # a larger tensor is not watched for changes in place
MOST_ITEMS = 2**12  # nothing is looked for inside a longer list or dictionary
ABSENT = object()


class Variables:
    """Remembers their present values. Parameters are not among them."""

    def __init__(self, roots: Mapping[str, object]) -> None:
        self.holders: list[tuple[str, Any, Any]] = []  # a name, something that can change, and a copy of its content
        self.tensors: dict[str, Tensor] = {}
        self.seen: dict[int, object] = {}
        waiting = deque(roots.items())
        while waiting:  # the nearest first, so that each thing gets its shortest name
            name, thing = waiting.popleft()
            if id(thing) not in self.seen:
                self.seen[id(thing)] = thing
                waiting += self._visit(name, thing)

    def changed(self) -> list[str]:
        names = []
        for name, holder, before in self.holders:
            keys = _changed_keys(holder, before)
            names += [_joined(name, key) for key in keys if not isinstance(_content(holder).get(key), Context)]
        return names

    def restore(self) -> None:
        """In place, since several variables may hold one list."""
        for _, holder, before in self.holders:
            for key in _changed_keys(holder, before):
                _put_back(holder, key, before)

    def _visit(self, name: str, thing: Any) -> list[tuple[str, object]]:
        """Remembers one thing, and returns what it leads to."""
        if isinstance(thing, Tensor):
            self.tensors[name] = thing
            if not thing.requires_grad and not isinstance(thing, nn.Parameter) and thing.numel() <= MOST_NUMBERS:
                self.holders.append((name, thing, thing.clone()))
            return []
        if isinstance(thing, np.ndarray) and thing.size <= MOST_NUMBERS:
            self.holders.append((name, thing, thing.copy()))
            return []
        if isinstance(thing, dict):
            self.holders.append((name, thing, dict(thing)))
            return _inside(name, thing) if len(thing) <= MOST_ITEMS else []
        if isinstance(thing, list | set | deque | tuple):
            if not isinstance(thing, tuple):
                self.holders.append((name, thing, list(thing)))
            return _inside(name, dict(enumerate(thing))) if len(thing) <= MOST_ITEMS else []
        if inspect.isfunction(thing):
            cells = dict(zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True))
            further = [(name, getattr(thing, "__wrapped__", None))]
            if not is_own(thing.__globals__.get("__name__", "")):
                return further
            further += [("", thing.__globals__), (name, vars(thing)), (name, thing.__defaults__)]
            return [*further, *cells.items()]
        if isinstance(thing, staticmethod | classmethod):
            return [(name, thing.__func__)]
        if inspect.ismodule(thing):
            return [(name, vars(thing))] if is_own(thing.__name__) else []
        if inspect.isclass(thing):
            if not is_own(thing.__module__):
                return []
            self.holders.append((thing.__name__, thing, dict(vars(thing))))
            return [*_inside(thing.__name__, vars(thing)), *((name, base) for base in thing.__bases__)]
        if isinstance(thing, nn.Module):
            self.holders.append((name, vars(thing), dict(vars(thing))))
            self.holders.append((name, thing._buffers, dict(thing._buffers)))
            own = dict(thing.named_parameters(recurse=False)) | thing._buffers | dict(thing.named_children())
            attributes = {key: value for key, value in vars(thing).items() if key not in TORCHS_OWN | NOT_LEARNT}
            return [*_inside(name, own | attributes), (name, type(thing))]
        if type(thing).__name__ == "cell":  # a variable of an enclosing function
            self.holders.append((name, thing, dict(_content(thing))))
            return [(name, value) for value in _content(thing).values()]
        is_users = is_own(type(thing).__module__) and not type(thing).__module__.startswith("attnlab.")
        if (is_users or isinstance(thing, SimpleNamespace)) and hasattr(thing, "__dict__"):
            return [(name, vars(thing)), (name, type(thing))]
        return []


def is_own(module_name: str) -> bool:
    """Whether a Python module is the user's, or holds the parts of attnlab's model, which users edit."""
    package = module_name.partition(".")[0]
    if package == "attnlab":
        return module_name.startswith(("attnlab.model.", "attnlab.parts."))
    file = str(getattr(sys.modules.get(module_name), "__file__", ""))
    is_installed = "site-packages" in file or "dist-packages" in file
    return not is_installed and package not in sys.stdlib_module_names and package not in ("torch", "numpy")


def _inside(name: str, content: Mapping[Any, Any]) -> list[tuple[str, object]]:
    return [(_joined(name, key), value) for key, value in content.items() if not _is_pythons(key)]


def _is_pythons(key: object) -> bool:
    return key in ("__builtins__", "__loader__", "__spec__", "__warningregistry__", "__annotations__")


def _joined(name: str, key: object) -> str:
    return f"{name}.{key}".strip(".") if isinstance(key, str) else name


def _content(holder: Any) -> Mapping[Any, Any]:
    if isinstance(holder, dict):
        return holder
    if inspect.isclass(holder):
        return vars(holder)
    try:
        return {None: holder.cell_contents}
    except (AttributeError, ValueError):
        return {}


def _changed_keys(holder: Any, before: Any) -> list[Any]:
    """The key None stands for the whole content."""
    if isinstance(before, dict):
        now = _content(holder)
        keys = [key for key in {**before, **now} if not _is_same(before.get(key, ABSENT), now.get(key, ABSENT))]
        return [key for key in keys if key != "training" and not _is_pythons(key)]
    if isinstance(before, Tensor):
        is_same = torch.equal(holder, before)
    elif isinstance(before, np.ndarray):
        is_same = np.array_equal(holder, before)
    else:
        is_same = len(holder) == len(before) and all(map(_is_same, holder, before))
    return [] if is_same else [None]


def _is_same(one: object, other: object) -> bool:
    return one is other or (type(one) is type(other) and type(one) in (int, float, str) and one == other)


def _put_back(holder: Any, key: Any, before: Any) -> None:
    if isinstance(holder, Tensor):
        with torch.inference_mode(holder.is_inference()), torch.no_grad():
            holder.copy_(before)
    elif isinstance(holder, np.ndarray):
        holder[...] = before
    elif isinstance(holder, set):
        holder.clear()
        holder.update(before)
    elif isinstance(holder, list | deque):
        holder.clear()
        holder.extend(before)
    elif isinstance(holder, dict) and key in before:
        holder[key] = before[key]
    elif isinstance(holder, dict):
        del holder[key]
    elif not inspect.isclass(holder):
        holder.cell_contents = before.get(None)
    elif key in before:
        setattr(holder, key, before[key])
    else:
        delattr(holder, key)
