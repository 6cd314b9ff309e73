"""A sweep's arguments and its study -> the values of each key, and the cells."""

import math
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from attnlab.config.build import build
from attnlab.config.compose import Composed
from attnlab.config.overrides import parse, prepare, written
from attnlab.config.sweep import SweepConfig
from attnlab.errors import UserError
from attnlab.runs.composer import Composer
from attnlab.runs.names import check_name

MOST_CELLS = 10_000

Cell = dict[str, Any]  # a value for every key that is typed or in the study


@dataclass(frozen=True)
class Study:
    """What a file in conf/study/ keeps under `study:`."""

    question: str | None = None
    metric: str | None = None  # for verdicts, where the task's own does not answer the question
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    variants: dict[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] | str = (0, 1, 2)  # or `auto`
    baseline: dict[str, Any] = field(default_factory=dict)
    published: dict[str, Any] | None = None

    @property
    def axes(self) -> dict[str, list[Any]]:
        axes = {key: list(values) for key, values in self.grid.items()}
        if self.variants:
            axes["variant"] = list(self.variants)
        return axes


@dataclass(frozen=True)
class Grid:
    values: dict[str, list[Any]]  # for every key that is typed or in the study; `seed` comes last
    swept: tuple[str, ...]  # the study's keys, and those typed with several values; never `seed`
    study_name: str | None
    study: Study
    is_auto: bool  # seed=auto; `values` then has the first seed
    options: SweepConfig
    typed_options: dict[str, list[Any]]
    switched_off: tuple[str, ...]  # arguments that undo the study's `sweep.tune`, `sweep.match` and `sweep.ladder`

    @property
    def is_adaptive(self) -> bool:
        return bool(self.is_auto or self.options.tune or self.options.match or self.options.ladder)

    @property
    def baseline(self) -> dict[str, Any]:
        """An ablation or a variant that is called `baseline` is the baseline, wherever it stands in its list."""
        named = {"ablation": "baseline"} | self.study.baseline
        return named | ({"variant": "baseline"} if named.keys().isdisjoint(self.swept) else {})

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a sweep stopped halfway has every variant."""
        keys = sorted(self.values, key=lambda key: key != "seed")
        cells = [dict(zip(keys, values, strict=True)) for values in product(*(self.values[key] for key in keys))]
        return [{key: cell[key] for key in self.values} for cell in cells]


def arguments_of(values: dict[str, list[Any]]) -> list[str]:
    return [key if key.startswith("~") else f"{key}={','.join(map(written, own))}" for key, own in values.items()]


def takes_effect(composed: Composed, key: str) -> bool:
    """For a typed key."""
    return not any(reason for name, reason in composed.asked.items() if name.partition("=")[0] == key)


def expand(composer: Composer, arguments: list[str]) -> Grid:
    typed = _typed_values(composer, arguments)
    if "sweep" in typed:  # its file stands for typed keys, so the record and each run's command do not depend on it
        _refuse_lists(typed)
        preset = composer.preset(f"sweep={written(typed.pop('sweep')[0])}")
        typed = {key: [value] for key, value in preset.items()} | typed
    name = typed.get("study", [None])[0]
    files = composer.files([] if name is None else [f"study={written(name)}"])
    study = Study() if name is None else build(Study, files.get("study") or {}, "study.")
    for key in study.axes:
        prepare(f"{key}=null")  # refuses an unknown key
    _refuse_lists(study.axes | typed)
    values = ({"study": [name]} if name else {}) | study.axes | typed

    study_seeds = [study.seeds] if isinstance(study.seeds, str) else list(study.seeds)
    has_own_seeds = name is not None and ("seeds" in files["study"] or files["seed"] != "auto")
    seeds = values.pop("seed", study_seeds if has_own_seeds else [files["seed"]])
    is_auto = "auto" in seeds
    if is_auto and len(seeds) > 1:
        raise UserError("seed=auto chooses the seeds itself, so it cannot be part of a list. Write seed=auto alone.")
    values["seed"] = [0] if is_auto else seeds

    typed_options = {key: values.pop(key) for key in list(values) if key.startswith("sweep.")}
    for key in ("sweep.margin", "sweep.max_seeds"):
        if key in typed_options and not is_auto:
            raise UserError(f"{key} has no effect: it applies only to seed=auto. Leave it out, or add seed=auto.")
    chosen = {key.removeprefix("sweep."): given[0] for key, given in typed_options.items()}
    options = build(SweepConfig, files["sweep"] | chosen, "sweep.")
    if options.name is not None:
        check_name(options.name)
    switched_off = tuple(f"sweep.{key}=null" for key in ("tune", "match", "ladder") if files["sweep"][key])

    if not 0 < math.prod(map(len, values.values())) <= MOST_CELLS:
        raise UserError(
            f"A sweep must have between 1 and {MOST_CELLS:,} cells. Check the lists of values, or split the sweep."
        )
    swept = tuple(key for key in values if key != "seed" and (key in study.axes or len(values[key]) > 1))
    return Grid(values, swept, name, study, is_auto, options, typed_options, switched_off)


def _typed_values(composer: Composer, arguments: list[str]) -> dict[str, list[Any]]:
    typed: dict[str, list[Any]] = {}
    for override in parse(arguments):
        key = override.get_key_element()
        if not override.is_sweep_override():
            typed[key] = [override.value()]
            continue
        if not override.is_discrete_sweep():
            raise UserError(
                f"{override.input_line} is a range, which only a search sweeper can use. "
                f"List the values, as in {key}=1,2."
            )
        override.config_loader = composer.loader  # for glob(*)
        texts = islice(override.sweep_string_iterator(), MOST_CELLS + 1)
        typed[key] = _distinct([one.value() for one in parse([f"{key}={text}" for text in texts])])
    return typed


def _refuse_lists(values: dict[str, list[Any]]) -> None:
    for key in [key for key in values if len(values[key]) > 1]:
        if key == "study":
            raise UserError(
                "One command can run only one study. Use one command per study. "
                "Runs that they have in common are trained only once."
            )
        if key == "plugins":
            raise UserError("plugins cannot be swept. For several files, write plugins=[a.py,b.py].")
        if key == "sweep" or key.startswith("sweep."):
            raise UserError(f"{key} cannot be swept. Give it one value.")


def _distinct(values: list[Any]) -> list[Any]:
    return [value for index, value in enumerate(values) if value not in values[:index]]
