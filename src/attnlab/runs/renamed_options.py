"""Opening a run after an option of its plugin was renamed, as is needed when a later release takes the name."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

from attnlab import registry
from attnlab.config.setting import flatten, nest
from attnlab.runs.plugins import Plugin
from attnlab.runs.records import CODE, Record
from attnlab.source.fingerprint import fingerprint, parse
from attnlab.source.user_code import SourceFile


def as_recorded(folder: Path, record: Record, plugin: Plugin) -> set[str]:
    """The fingerprints of its files. A file in which only options were renamed has that of the run's copy."""
    renamed = _renamed_files(folder, record, plugin)
    return {record["code"]["plugins"][file.name] if file in renamed else file.fingerprint for file in plugin.files}


def with_new_names(folder: Path, record: Record, plugins: Iterable[Plugin]) -> Record:
    """A copy of the record, in whose config the options have the names that they have now."""
    renamed = [keys for plugin in plugins for keys in _renamed_files(folder, record, plugin).values()]
    new_keys = {old: new for keys in renamed for old, new in keys.items()}
    config = {new_keys.get(key, key): value for key, value in flatten(record["config"]).items()}
    return record | {"config": nest(config)}


def _renamed_files(folder: Path, record: Record, plugin: Plugin) -> dict[SourceFile, dict[str, str]]:
    """Its files that differ from the run's copies only in the names of options, each with its renamed keys."""
    recorded = (record.get("code") or {}).get("plugins") or {}
    found = {}
    for file in plugin.files:
        copy = folder / CODE / file.name
        if recorded.get(file.name, file.fingerprint) == file.fingerprint or not copy.is_file():
            continue
        content = copy.read_bytes()
        if fingerprint(content, copy) != recorded[file.name]:
            continue
        keys = _renamed_keys(_words(content, copy), _words(file.content, file.path))
        if keys:
            found[file] = keys
    return found


def _renamed_keys(then: list[str], now: list[str]) -> dict[str, str]:
    """Empty if anything else has changed."""
    if len(then) != len(now):
        return {}
    keys: dict[str, str] = {}
    for old, new in {(old, new) for old, new in zip(then, now, strict=True) if old != new}:
        owners = [part for part in registry.users_parts() if new in part.options]
        # After the renaming, `config.size` would quietly read attnlab's key of that name.
        is_still_read = any(old in part.reads for part in registry.users_parts())
        if len(owners) != 1 or new in then or is_still_read:
            return {}
        section = owners[0].section
        if section + old in keys or section + new in keys.values():
            return {}
        keys[section + old] = section + new
    return keys


def _words(content: bytes, path: Path) -> list[str]:
    """Without comments and formatting."""
    return re.findall(r"\w+|\W", ast.unparse(parse(content, path)))
