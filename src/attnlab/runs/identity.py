"""A run's id: a readable prefix, a hash of its settings, seed and data, and a hash of the code."""

import glob
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from attnlab.config.model import TRANSFORMER
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.runs.code import Code, changed_since_planning
from attnlab.runs.records import RUN, read_record


@dataclass(frozen=True)
class Identity:
    settings: dict[str, Any]  # those that affect the result and differ from the dataclass defaults, the seed aside
    group: str  # shared by runs that differ in seed and code alone
    stem: str  # the id without the code's part
    code: Code

    @property
    def id(self) -> str:
        return self.stem + self.code.version


def identify(config: RunConfig, data: dict[str, str], weights: dict[str, str], code: Code) -> Identity:
    """`data` has each split's fingerprint, and `weights` the checksums for `init_from` and `distill.teacher`."""
    # The fingerprints tell a file's columns apart, whether they were named, numbered or found.
    unnamed = ("seed", "data.source", "data.target") if config.corpus.kind == "file" else ("seed",)
    differing = {
        setting.key: list(setting.value) if isinstance(setting.value, tuple) else setting.value
        for setting in settings(config)
        if setting.rule.identity and setting.value != setting.default and setting.key not in unnamed
    } | weights
    group = digest([differing, data])
    words = [slug(config.data.name), config.model.architecture]
    if TRANSFORMER.holds(config):
        words.append(slug(config.model.pe))
    return Identity(differing, group, _stem("-".join(words), group, config.seed), code)


def with_later_reads(identity: Identity, runs: Path) -> Identity:
    """What a plugin reads after its import is known only from the records of earlier `runs`.

    If any seed has read something that has changed since, the new values give all seeds a new id. So the old runs
    are neither reused nor pooled with the new ones, and they are found again if the change is undone.
    """
    changed = _changed_reads(identity, runs)
    if not changed:
        return identity
    code = replace(identity.code, later_reads=digest([identity.code.later_reads, changed]))
    return with_later_reads(replace(identity, code=code), runs)


def refuse_changes(identity: Identity, runs: Path) -> None:
    """Before a run trains: its code, and what its other seeds have read, must be as they were at planning."""
    identity.code.refuse_changes()
    changed = _changed_reads(identity, runs)
    if changed:
        raise changed_since_planning(min(changed))


def training_id(settings: dict[str, Any], data: dict[str, str], seed: int, code_version: str) -> str:
    """Equal for runs that differ only in `decode.` keys."""
    trained = {key: value for key, value in settings.items() if not key.startswith("decode.")}
    return digest([trained, data, seed, code_version])


def slug(text: str) -> str:
    """Safe as a folder name on every system."""
    return re.sub(r"[^\w.+]+", "_", text).strip("_.")[:40] or "data"


def _stem(prefix: str, group: str, seed: int) -> str:
    return f"{prefix}-s{seed}-{digest([group, seed], 10)}"


def _changed_reads(identity: Identity, runs: Path) -> dict[str, str]:
    """Of the stored runs that differ from this one in the seed at most."""
    if not identity.code.plugins:
        return {}
    prefix = identity.stem.rsplit("-", 2)[0]
    version = identity.code.version
    changed: dict[str, str] = {}
    for folder in runs.glob(f"{glob.escape(prefix)}-s*{version}"):
        seed = folder.name.removeprefix(f"{prefix}-s").partition("-")[0]
        if seed.isdecimal() and folder.name == _stem(prefix, identity.group, int(seed)) + version:
            with suppress(UserError):  # a damaged run is trained again anyway
                changed |= identity.code.changed_reads(read_record(folder / RUN).get("code") or {})
    return changed
