"""A run's record, checked once, so that later code can trust it."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from attnlab import registry
from attnlab.config.build import build
from attnlab.config.schema import RunConfig
from attnlab.config.setting import flatten, settings
from attnlab.errors import UserError
from attnlab.runs.records import Record

Labels = dict[str, Any]  # a value for each column that tells variants apart
HELD_OUT = ("validation", "test")
STATUSES = ("finished", "diverged", "failed", "interrupted", "running")
COSTS = ("parameters", "steps", "epochs", "tokens_per_second", "train_seconds", "total_seconds", "peak_memory_mb")
PARENT_KEYS = ("init_from", "distill.teacher")
FILE_KEYS = (*PARENT_KEYS, "data.tokenizer_file")
PER_TOKEN = ("loss", "perplexity", "unknown_rate", "accuracy")
LOWER = ("loss", "perplexity", "bits_per_character", "unknown_rate")  # for format 1 records that state no directions
RULES = {setting.key: setting.rule for setting in settings(RunConfig())}


@dataclass
class StoredRun:
    id: str
    folder: Path
    status: str
    seed: int
    group: str
    code: str  # its fingerprint
    version: str  # the code's name in tables
    metric: str  # the task's headline metric
    config: dict[str, Any]  # every dotted key
    settings: dict[str, Any]  # the keys that affect the result and are not at their defaults
    figures: dict[str, float | None]  # `test_bleu`, `parameters`, `best_validation_loss`, ...; None if not finite
    data: Record
    signatures: dict[str, str]
    machine: tuple[Any, ...]  # times compare only where this is equal
    started: str
    record: Record  # all of run.json
    parts: str = ""  # a fingerprint of the plugins whose parts it uses
    parts_name: str = ""  # that version's name in tables; see versions.py
    asked: str = field(default="", repr=False)  # when a command last asked for it
    directions: dict[str, str] = field(default_factory=dict)  # by metric: `higher` or `lower` is better
    check: dict[str, list[str]] = field(default_factory=dict)  # the self-check's messages, by kind
    parents: dict[str, "StoredRun"] = field(default_factory=dict)  # by the key that names each, if it was found
    switches_off: frozenset[str] = frozenset()  # those that other runs have on, and whose plugin it lacks

    @property
    def revision(self) -> str:
        """The name in tables of all the code that it ran."""
        return self.parts_name or self.version

    @property
    def fingerprints(self) -> tuple[str, str]:
        """They can be typed in place of `version` and `revision`."""
        return self.code[:8], f"{self.code[:8]}+{self.parts[:8]}"

    @property
    def plugins(self) -> tuple[str, ...]:
        """The names of the user's files that count in its id."""
        return tuple(map(str, self.record["code"].get("entry_points") or ()))

    @property
    def classifies(self) -> bool:
        return bool(self.data.get("labels"))

    def direction(self, metric: str) -> str | None:
        """None for a value that was only logged."""
        if metric in self.directions or "directions" in self.record:
            return self.directions.get(metric)
        return "lower" if metric.startswith(LOWER) else "higher"

    @property
    def tokenizer(self) -> str:
        key = "data.tokenizer_file" if self.config.get("data.tokenizer_file") else "data.tokenizer"
        return PureWindowsPath(str(self.config.get(key, ""))).name

    @property
    def corpus(self) -> str:
        return str(self.data.get("name") or self.config["data.name"])

    @property
    def precedence(self) -> tuple[bool, bool, str]:
        """Of two copies of a run, the one with the greater precedence counts."""
        return self.status == "finished", self.status == "diverged", str(self.record.get("updated"))

    def value(self, key: str) -> Any:
        """A setting as tables show it."""
        if key in FILE_KEYS and key in self.settings:  # one name can stand for other content
            return f"{PureWindowsPath(str(self.config.get(key))).name}@{str(self.settings[key])[:6]}"
        return False if key in self.switches_off else self.settings.get(key, self.config.get(key))

    def has_as_option(self, key: str) -> bool:
        """Format 1 had neither model.block nor model.stack, so a plugin could give an option one of these names."""
        later_keys = {"model.block", "model.stack"}
        return key in later_keys and key in self.config and not later_keys <= self.config.keys()

    def uses(self, key: str) -> bool:
        """False for a key that went back to its default because the run has no use for it, like heads in an LSTM."""
        if "unused" in self.record:
            return key not in self.record["unused"] and (key in self.config or "." not in key)
        condition = RULES[key].when if key in RULES else None
        return condition is None or self._checked_config is None or condition.holds(self._checked_config)

    def ignores(self, key: str) -> bool:
        """Not the same as lacking a plugin's key: a run without the plugin has that plugin's switch off."""
        return not self.uses(key) and (key in self.config or key in RULES)

    @cached_property
    def _checked_config(self) -> RunConfig | None:
        try:
            config = build(RunConfig, self.record["config"])
            return None if config.plugin_parts else config
        except UserError:  # the run has keys or values that this code lacks
            return None

    def has_overflowed(self, metric: str) -> bool:
        """Whether its score was not a finite number."""
        return any(self.figures.get(f"{split}_{metric}", 0) is None for split in HELD_OUT)

    def depends_on_vocabulary(self, metric: str) -> bool:
        return not self.classifies and metric.startswith(PER_TOKEN)

    @property
    def _is_masked(self) -> bool:
        if "unused" not in self.record:  # in format 1; `uses` then cannot tell for a run with a plugin
            task = registry.parts("task").get(self.config["task"])
            return task is not None and "data.mask_rate" in task.trait("keys", ())
        return self.uses("data.mask_rate")

    def evaluation(self, metric: str) -> tuple[Any, ...]:
        """Scores in `metric` may be ranked together only where this is equal."""
        return (
            *(self.config.get(key) for key in ("task", "data.loss_on", "data.mask_rate")),
            self._is_masked and self.config.get("data.max_length"),  # masks are drawn by window
            *((self.data["fingerprints"].get(split), self.data["rows"][split]) for split in HELD_OUT),
            not self.classifies and self.config.get("data.lowercase"),
            self.depends_on_vocabulary(metric) and self.data.get("vocabulary"),
            self.signatures.get(metric) or self.signatures.get("bleu"),
        )


def parse_run(record: Record, folder: Path) -> StoredRun:
    config = hashable_values(flatten(record["config"]))
    data = record.get("data") or {}
    where = record.get("environment") or {}
    if record["status"] not in STATUSES or not {"task", "data.name"} <= config.keys():
        raise ValueError("unknown status, task or corpus")
    figures = {name: number(record.get(name)) for name in COSTS}
    figures["train_flops"] = number(record.get("train_flops"))
    figures["active_parameters"] = number(record.get("active_parameters", record.get("parameters")))
    if record["status"] == "finished":
        for split in HELD_OUT:
            figures |= {f"{split}_{name}": number(value) for name, value in record["metrics"][split].items()}
        if f"test_{record['objective']['metric']}" not in figures:
            raise ValueError("finished without a test score")
        selection = record.get("selection") or {}
        if selection.get("metric"):
            figures |= {f"{at}_validation_{selection['metric']}": number(selection.get(at)) for at in ("best", "final")}
    rows = {split: int((data.get("rows") or {}).get(split, 0)) for split in ("train", *HELD_OUT)}
    code = str(record["code"]["fingerprint"])
    device = str(where.get("device")).partition(":")[0]
    return StoredRun(
        id=str(record["id"]),
        folder=folder,
        status=record["status"],
        seed=int(config["seed"]),
        group=str(record["group"]),
        code=code,
        version=code[:8],
        metric=str(record["objective"]["metric"]),
        config=config,
        settings=hashable_values(record["settings"]),
        figures=figures,
        data=data | {"fingerprints": hashable_values(data.get("fingerprints") or {}), "rows": rows},
        signatures=hashable_values(record.get("signatures") or {}),
        machine=hashable([where.get("hardware"), device, *map(where.get, ("threads", "processes", "concurrent_jobs"))]),
        started=str(record.get("started")),
        record=record | {"overrides": [str(argument) for argument in record["overrides"]]},
        parts=str(record["code"].get("parts") or ""),
        asked=str(record.get("started")),
        directions=dict(record.get("directions") or {}),
        check={kind: [str(text) for text in said] for kind, said in (record.get("check") or {}).items()},
    )


def mark_switches_off(runs: list[StoredRun]) -> None:
    """A record has the key of a user's switch only if the switch is on."""
    on = {key for run in runs for key, value in run.settings.items() if value is True and key.startswith("model.")}
    for run in runs:
        run.switches_off = frozenset(on - run.config.keys())


def number(value: Any) -> float | None:
    """A stored number, or None for one that is absent or not finite."""
    return value if value is not None and math.isfinite(value) else None


def hashable_values(values: dict[str, Any]) -> dict[str, Any]:
    return {key: hashable(value) if isinstance(value, list | dict) else value for key, value in values.items()}


def hashable(value: Any) -> Any:
    """A JSON value that can be a dictionary's key."""
    if isinstance(value, list):
        return tuple(map(hashable, value))
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value
