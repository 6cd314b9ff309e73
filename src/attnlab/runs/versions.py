"""A name for each version of the code: its tag, or else such as "mine.py, attempt 3"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from attnlab.runs.attempts import Attempt
from attnlab.runs.stored_run import StoredRun

FORMS = {"version.attempt": "{name}, attempt {number}", "version.number": "{name}, version {number}"}
OWN_CODE = "attnlab"

Version = tuple[str, str]  # the `code` and the `parts` of a run


class _Unnamed(NamedTuple):
    files: str
    tag: str | None
    attempt: int | None  # the first one that had it


def name_versions(runs: Iterable[StoredRun], attempts: Sequence[Attempt], forms: Mapping[str, str] = FORMS) -> None:
    """Sets `version` and `parts_name` of each run. A tag that was given with a plugin names that plugin's version."""
    runs = sorted(runs, key=lambda run: run.started)
    tags = {(run.code, run.parts): str(run.config["tag"]) for run in runs if run.config.get("tag")}
    numbers = {(attempt.code, attempt.parts): attempt.number for attempt in reversed(attempts)}
    code_numbers = {attempt.code: attempt.number for attempt in reversed(attempts)}
    files = {(run.code, run.parts): _files(run) for run in runs}

    shared = {}
    for code, _ in files:
        own_files = files.get((code, ""), OWN_CODE)
        shared[code, ""] = _Unnamed(own_files, _tag_of_code(code, tags, files), code_numbers.get(code))
    if len(shared) == 1:  # it was not what the attempts changed
        shared = {version: unnamed._replace(attempt=None) for version, unnamed in shared.items()}
    # A built-in part that was never edited needs no name of its own.
    edits = Counter((code, own_files) for (code, _), own_files in files.items())
    of_plugins = {(run.code, run.parts) for run in runs if run.plugins}
    own = {
        version: _Unnamed(own_files, tags.get(version), numbers.get(version))
        for version, own_files in files.items()
        if version[1] and (version in of_plugins or version in tags or edits[version[0], own_files] > 1)
    }

    code_names, parts_names = _names(shared, forms), _names(own, forms)
    for run in runs:
        run.version = code_names[run.code, ""]
        run.parts_name = parts_names.get((run.code, run.parts), "")


def _names(versions: dict[Version, _Unnamed], forms: Mapping[str, str]) -> dict[Version, str]:
    """`versions` has the oldest first. No two get the same name."""
    families = defaultdict(list)
    for version, unnamed in versions.items():
        families[unnamed.files].append(version)
    tags = Counter(unnamed.tag for unnamed in versions.values())

    names: dict[Version, str] = {}
    for version, (files, tag, attempt) in versions.items():
        name = tag or files
        needs_number = not tag or tags[tag] > 1
        if needs_number and attempt:
            name = forms["version.attempt"].format(name=name, number=attempt)
        is_ambiguous = needs_number and not attempt and len(families[files]) > 1
        if is_ambiguous or name in names.values():  # each baseline counts its own attempts
            name = forms["version.number"].format(name=name, number=families[files].index(version) + 1)
        names[version] = name
    return names


def _files(run: StoredRun) -> str:
    """The user's files, or else those of the built-in parts that it uses."""
    parts = [PurePath(name).name for name in run.record["code"].get("files") or () if name.startswith("parts/")]
    return " and ".join(run.plugins or (run.parts and parts) or [OWN_CODE])


def _tag_of_code(code: str, tags: dict[Version, str], versions: Iterable[Version]) -> str | None:
    """The name of attnlab's own code, which a baseline shares with all versions of a plugin."""
    of_baseline = tags.get((code, ""))
    of_plugins = [tag for (own_code, parts), tag in tags.items() if own_code == code and parts]
    if of_baseline and of_baseline not in of_plugins:
        return of_baseline
    plugin_versions = [parts for own_code, parts in versions if own_code == code and parts]
    is_one_name = len(of_plugins) == len(plugin_versions) and len(set(of_plugins)) == 1
    return of_plugins[0] if is_one_name else None
