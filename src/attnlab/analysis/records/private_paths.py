"""Paths say who a user is, and what else is on the machine. In all that is made to be shared, a path is only a name.

`/home/ada/reviews.csv` becomes `reviews.csv`, in a setting, a command or a message. A path within the working folder,
such as `data/reviews.csv`, stays as it was typed. The run folders are not changed.
"""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from attnlab.analysis.records.collect import Collection
from attnlab.runs.identity import slug

Value = TypeVar("Value")

# Their values are the user's text, even if they look like paths, as the class `/r/python` does.
TEXT_KEYS = ("data.classes", "data.source", "data.target", "data.word_pattern", "corpus.probes", "labels")
# Where these were does not matter on another machine, so they get their usual names.
USUAL_FOLDERS = {"output_dir": "outputs", "data.root": "data"}

SLASH = r"[\\/]+"
WORD = r"""(?:[^\s\\/'"`,;:|<>()\[\]{}=]|(?<=\w)'(?=\w))+"""
# A folder's name may have spaces. A word with a dot is taken for a file's name, which ends the path.
SPACED_FOLDER = rf"(?![^\s\\/]*\.){WORD}(?: {WORD}){{1,2}}(?=[\\/])"
STEP = rf"{SLASH}(?:{SPACED_FOLDER}|{WORD}(?<!\.)|\.\.)"
ROOT = rf"(?:file://)?/(?:{SPACED_FOLDER}|{WORD})|~[\w.-]*|(?:\./)?\.\.|[A-Za-z]:(?!//)|\\\\+[\w.-]+"
OUTSIDE = re.compile(r"(/|~[\w.-]*[\\/]|(\./)?\.\.[\\/]|[A-Za-z]:[\\/]|\\\\).", re.DOTALL)
HOMES = ("home", "Users")


class PathHider:
    def __init__(self, found: Collection) -> None:
        settings = list(_settings(found))
        self.names = _names(settings)
        paths = [path for path, name in self.names.items() if path != name]
        # Folders that are known whole can be told from the text around them, whatever signs their names have.
        self.folders = {folder for path in [*paths, f"{Path.home()}/.", f"{Path.cwd()}/."] for folder in _above(path)}
        known = "|".join(map(re.escape, sorted({*self.names, *self.folders}, key=len, reverse=True))) or "(?!)"
        self.pattern = re.compile(rf"(?<![\w.\\/<)}}~-])(?:(?:{known})(?![\w-]|\.\w)(?:{STEP})*|(?:{ROOT})(?:{STEP})+)")
        self.in_sweep_names = {f"={_slug(path)}": f"={_slug(self.names[path])}" for path in paths if _above(path)}

    def hide(self, value: Value) -> Value:
        """A copy of a text, a record or a whole collection, without its paths."""
        if value is None or type(value) in (bool, int, float):  # most values
            return value
        hidden: Any = value
        if isinstance(value, str):
            hidden = self._in_text(value)
        elif isinstance(value, dict):
            hidden = {self.hide(key): self.hide(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            hidden = type(value)(map(self.hide, value))
        elif is_dataclass(value) and not isinstance(value, type):
            hidden = replace(value, **{field.name: self.hide(getattr(value, field.name)) for field in fields(value)})
        return hidden

    def hide_in_code(self, source: str) -> str:
        """Only the paths in the user's own folders. Code needs the others, such as `/usr/bin/env` and `/dev/null`."""

        def hidden(match: re.Match[str]) -> str:
            parts = PureWindowsPath(match[0]).parts
            is_personal = match[0].startswith(tuple(self.folders)) or any(home in parts for home in HOMES)
            return self._name(match) if is_personal else match[0]

        return self.pattern.sub(hidden, source)

    def _in_text(self, text: str) -> str:
        if "/" in text or "\\" in text:
            text = self.pattern.sub(self._name, text)
        if "=" in text:
            for path, name in self.in_sweep_names.items():
                text = text.replace(path, name)
        return text

    def _name(self, match: re.Match[str]) -> str:
        return self.names.get(match[0]) or _last_name(match[0])


def _settings(found: Collection) -> Iterator[tuple[str, str]]:
    """Each key with each of its values that is a text, from the oldest run on."""
    groups = [run.config | {"labels": run.data.get("labels")} for run in found.runs.values()]
    groups += [(sweep.record.get("fixed") or {}) | sweep.axes for sweep in found.sweeps]
    for group in groups:
        for key, value in group.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, str):
                    yield key, item


def _names(settings: list[tuple[str, str]]) -> dict[str, str]:
    """What stands for each path. Two files that have one name must stay two, so the second is `2/NAME`."""
    names = {value: value for key, value in settings if key in TEXT_KEYS and re.search(r"[\\/]", value)}
    taken = {value for key, value in settings if key in ("data.path", "data.target_path")}
    for key, path in settings:
        if path in names or not OUTSIDE.match(path):
            continue
        name = _last_name(path)
        if key in USUAL_FOLDERS and not name.endswith(".zip"):
            name = USUAL_FOLDERS[key]
        elif key != "plugins":  # a run tells its plugins apart by their content
            number = 1
            while name in taken:
                number += 1
                name = f"{number}/{_last_name(path)}"
            taken.add(name)
        names[path] = name
    # In an argument, an apostrophe has a backslash before it.
    return names | {path.replace("'", r"\'"): name.replace("'", r"\'") for path, name in names.items()}


def _last_name(path: str) -> str:
    """Of a home folder, that would be the user's name."""
    place = PureWindowsPath(path)  # it reads the paths of every system
    is_home = place.parent.name in HOMES or place.name in ("", Path.home().name)
    return "home" if is_home else place.name


def _above(path: str) -> list[str]:
    """The folders that hold a path, as it spells them, without those just below the root."""
    ends = [match.start() for match in re.finditer(SLASH, path.rstrip("\\/"))]
    return [path[:end] for end in ends[2:]]


def _slug(path: str) -> str:
    """As the name of a sweep has it."""
    return "-".join(slug(part) for part in path.split("-") if part)
