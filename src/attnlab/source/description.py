"""What a part's class or function says about itself, as plain values that can be cached.

Help, checks, planning and analysis need these facts of every built-in part, and importing the parts would import torch.
So another process imports them, once for each version of the source, and the answer is kept in a file.
"""

import inspect
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from attnlab.errors import UserError
from attnlab.source.remembered import remembered
from attnlab.source.snapshot import PACKAGE, sources

DESCRIBING_FILES = ("registry.py", "source/description.py")
START = "import sys; sys.path[:1] = sys.argv[1:]; from attnlab.registry import describe_builtin; describe_builtin()"


@dataclass(frozen=True)
class Description:
    name: str  # of the class or function
    attributes: tuple[str, ...]  # the names of the public ones, without methods and properties
    traits: dict[str, Any]  # the attributes that are plain values
    overridden: tuple[str, ...]  # the attributes that replace one of a base class
    classes: tuple[str, ...]  # the class and its bases, each with its module


def describe(definition: Any) -> Description:
    classes = getattr(definition, "__mro__", ())
    public = {name: getattr(definition, name, None) for name in dir(definition) if not name.startswith("_")}
    attributes = {name: value for name, value in public.items() if not (classes and _is_method(value))}
    times_defined = Counter(name for base in classes for name in vars(base))
    return Description(
        name=getattr(definition, "__name__", ""),
        attributes=tuple(attributes),
        traits={name: value for name, value in attributes.items() if _is_plain(value)},
        overridden=tuple(name for name, times in times_defined.items() if times > 1),
        classes=tuple(f"{base.__module__}.{base.__qualname__}" for base in classes),
    )


def described_parts() -> Any:
    """What `registry.describe_builtin` finds in this command's snapshot of the source."""
    contents = sources() | {name: (PACKAGE / name).read_bytes() for name in DESCRIBING_FILES}
    return pickle.loads(bytes.fromhex(remembered("parts", contents, _ask_new_process)))


def _is_method(value: Any) -> bool:
    return inspect.isroutine(value) or isinstance(value, property)


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return _is_plain(list(value.items()))
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _ask_new_process() -> str:
    """This process may hold a user's patches, or modules that were imported before an edit."""
    command = [sys.executable, "-X", "utf8", "-c", START, str(PACKAGE.parent)]
    done = subprocess.run(command, input=pickle.dumps(sources()), capture_output=True)
    if done.returncode:
        raise UserError(done.stderr.decode(errors="replace").strip() or "attnlab's parts could not be imported.")
    return done.stdout.decode(errors="replace").splitlines()[-1]
