"""A run's id: a readable prefix, a hash of its settings, seed and data, and a hash of the code."""

import re
from dataclasses import dataclass
from typing import Any

from attnlab.config.model import TRANSFORMER
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.files import digest
from attnlab.runs.code import Code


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
        each.key: list(each.value) if isinstance(each.value, tuple) else each.value
        for each in settings(config)
        if each.rule.identity and each.value != each.default and each.key not in unnamed
    } | weights
    group = digest([differing, data])
    model = config.model
    words = [slug(config.data.name), model.architecture, *([slug(model.pe)] if TRANSFORMER.holds(config) else [])]
    return Identity(differing, group, f"{'-'.join(words)}-s{config.seed}-{digest([group, config.seed], 10)}", code)


def training_id(settings: dict[str, Any], data: dict[str, str], seed: int, code_version: str) -> str:
    """Equal for runs that differ only in `decode.` keys."""
    trained = {key: value for key, value in settings.items() if not key.startswith("decode.")}
    return digest([trained, data, seed, code_version])


def slug(text: str) -> str:
    """Safe as a folder name on every system."""
    return re.sub(r"[^\w.+]+", "_", text).strip("_.")[:40] or "data"
