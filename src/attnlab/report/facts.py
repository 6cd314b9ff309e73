"""What the runs were: their settings, their data and their cost."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from attnlab import registry
from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.numbers import show_number
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import Message, Words
from attnlab.config.build import show
from attnlab.config.model import PER_LAYER
from attnlab.report.experiments import Experiment
from attnlab.runs.stored_run import RULES, StoredRun
from attnlab.verdicts.rounds import LEVELS, round_ends
from attnlab.verdicts.tuning import MOST_VALUES

SPLITS = ("train", "validation", "test")
EXPERIMENTS_A_TABLE = 4
WITHHELD = ("nothing learnt", "at the ceiling", "baseline diverged")


def used_values(runs: list[StoredRun]) -> dict[str, list[Any]]:
    """Each key's values, in the runs where it takes effect: an LSTM does not use `model.pe=sin`."""
    used: dict[str, list[Any]] = defaultdict(list)
    for run, *_ in grouped(runs, lambda run: run.group):
        for key in _effective_keys(run):
            used[key] = list(dict.fromkeys([*used[key], run.value(key)]))
    return used


def described_values(runs: list[StoredRun]) -> dict[str, list[Any]]:
    """What the text must explain: each value of a `/` pattern, and nothing that only a user's whole model reads.

    `patterns` has those patterns, and `own parts` the keys and the values that name a user's code.
    """
    built_in = [run for run in runs if builtin_part("model.architecture", run.config["model.architecture"])]
    used, of_built_in = used_values(runs), used_values(built_in)
    for key in [key for key in used if key.startswith("model.") and key != "model.architecture"]:
        used[key] = of_built_in[key]
    for key in ("model.block", "model.stack"):
        used[key] = used_values([run for run in built_in if not run.has_as_option(key)])[key]
    for key in (f"model.{name}" for name in PER_LAYER):
        used["patterns"] += [f"{key}={value}" for value in used[key] if "/" in value]
        used[key] = distinct(part for value in used[key] for part in value.split("/"))
    used["own parts"] = distinct(part for run in runs for part in own_parts(run))
    return used


def own_parts(run: StoredRun) -> list[tuple[str, str]]:
    """The parts of its model that a plugin defines. Then the keys that a plugin adds: switches and options."""
    if not run.record["code"].get("plugins"):
        return []
    found = []
    for key in (key for key in registry.KEYS if key.startswith("model.") and key in run.config and run.uses(key)):
        if run.has_as_option(key):
            continue
        found += [(key, name) for name in of_plugins(key, re.split("[+/]", str(run.config[key])))]
    added = [key for key in run.settings if key.startswith("model.") and key not in RULES]
    return found + [(key, show(run.value(key))) for key in added]


def _effective_keys(run: StoredRun) -> list[str]:
    keys = [key for key, rule in RULES.items() if key in run.config and key != "seed" and rule.identity]
    return [key for key in dict.fromkeys([*keys, *run.settings]) if run.uses(key)]


def builtin_part(key: str, name: str) -> registry.Part | None:
    part = registry.parts(key).get(name)
    return part if part and part.is_builtin else None


def of_plugins(key: str, values: list[str]) -> list[str]:
    """The values of a key that are not built in."""
    return [name for name in values if not builtin_part(key, name)]


def hyperparameters(experiments: list[Experiment], words: Words) -> list[Table]:
    """The settings that all experiments share, in two pairs of columns; then the others, a column an experiment."""
    every = [used_values(experiment.runs) for experiment in experiments]
    keys = dict.fromkeys([*RULES, *(key for used in every for key in used)])
    cells = {
        key: [" / ".join(map(show, used[key])) for used in every]
        for key in keys
        if any(value not in (None, ()) for used in every for value in used[key])
    }
    shared = [(key, max(line)) for key, line in cells.items() if len(set(line) - {""}) == 1]
    half = (len(shared) + 1) // 2
    lines = [left + right for left, right in zip_longest(shared[:half], shared[half:], fillvalue=("", ""))]
    found = [_table("shared", words, ["setting", "value"] * 2, lines)]
    for start in range(0, len(experiments), EXPERIMENTS_A_TABLE):
        numbers = range(start, min(start + EXPERIMENTS_A_TABLE, len(experiments)))
        own = [key for key, line in cells.items() if key not in dict(shared) and any(line[at] for at in numbers)]
        if own:
            columns = [Column(_name(at, words), [cells[key][at] or "–" for key in own]) for at in numbers]
            found.append(Table("own", words["table.own"], [Column(words["setting"], own), *columns]))
    return found


def corpora(runs: list[StoredRun]) -> list[dict[str, Any]]:
    return [_corpus(same) for same in grouped(runs, lambda run: run.corpus)]


def _corpus(runs: list[StoredRun]) -> dict[str, Any]:
    config = runs[-1].config
    is_named = config.get("corpus.kind") in ("builtin", "catalogued")
    translating = [run for run in runs if run.config.get("corpus.languages") and run.uses("model.encoder_layers")]
    return {
        "name": runs[-1].corpus,
        "title": config.get("corpus.title") if is_named else "",
        **{key: config.get(f"corpus.{key}") or "" for key in ("url", "licence", "citation")},
        **{flag: any(run.data.get(flag) for run in runs) for flag in ("synthetic", "subset")},
        "tasks": distinct(run.config["task"] for run in runs),
        "directions": distinct((run.config["data.source"], run.config["data.target"]) for run in translating),
        "labels": distinct(label for run in runs for label in run.data.get("labels") or []),
        "overlap": max((run.data.get("overlap") or {}).get("test", 0) for run in runs),
    }


def data_table(runs: list[StoredRun], words: Words) -> Table:
    lines = distinct(
        (
            run.corpus,
            run.tokenizer,
            *(_whole((run.data.get("rows") or {}).get(split)) for split in SPLITS),
            *map(_whole, (run.data.get("vocab_size"), run.config.get("data.max_length"))),
            " / ".join(_whole((run.data.get("truncated") or {}).get(split)) for split in SPLITS).strip(" /"),
        )
        for run in runs
    )
    headers = ["corpus", "tokenizer", *(f"rows.{split}" for split in SPLITS), "vocabulary", "max_length", "truncated"]
    return _table("data", words, headers, lines, texts=2)


def time_table(experiments: list[Experiment], words: Words) -> Table:
    def line(name: str, runs: list[StoredRun]) -> tuple[str, ...]:
        besides = sum((run.figures["total_seconds"] or 0) - (run.figures["train_seconds"] or 0) for run in runs)
        # Runs that share a training each give its time, which was spent only once.
        trainings = {run.record.get("trained_in") or run.id: run.figures["train_seconds"] or 0 for run in runs}
        training = sum(trainings.values())
        minutes = [show_number(seconds / 60, "seconds") for seconds in (training, training + besides)]
        seeds = ", ".join(map(str, sorted({run.seed for run in runs})))
        finished = sum(run.status == "finished" for run in runs)
        return name, seeds, _whole(len(runs)), _whole(finished), *minutes

    lines = [line(_name(at, words), experiment.runs_with_tuning) for at, experiment in enumerate(experiments)]
    if len(experiments) > 1:
        every = {run.id: run for experiment in experiments for run in experiment.runs_with_tuning}
        lines.append(line(words["all"], list(every.values())))
    headers = ["experiments", "seeds", "runs", "finished", "train_minutes", "total_minutes"]
    return _table("time", words, headers, lines, texts=2)


def origin(runs: list[StoredRun]) -> dict[str, Any]:
    records = [run.record.get("environment") or {} for run in runs]
    facts: dict[str, Any] = {
        key: distinct(record[key] for record in records if record.get(key))
        for key in ("platform", "commit", "edited", "repository")
    }
    versions = (f"{name} {version}" for record in records for name, version in (record.get("versions") or {}).items())
    return facts | {"versions": sorted(distinct(versions)), "machines": distinct(run.machine for run in runs)}


def repository(cover: dict[str, str], origin: dict[str, Any]) -> str:
    return cover.get("repository", "".join(origin["repository"][-1:]))


def seed_counts(experiments: list[Experiment]) -> tuple[int, int, int]:
    """How many variants finished, and the fewest and the most seeds that one of them has."""
    seeds = list({row.ids: row.n for experiment in experiments for row in experiment.comparison.rows if row.n}.values())
    return len(seeds), min(seeds), max(seeds)


def methods(comparisons: list[ComparedRows]) -> dict[str, Any]:
    """Which ways of judging, tuning and matching the report must describe."""
    sweeps = [comparison.sweep for comparison in comparisons if comparison.sweep and comparison.kind == "sweep"]
    ends = round_ends(max((comparison.max_seeds or 0 for comparison in comparisons), default=0))
    return {
        "listed": not all(comparison.max_seeds for comparison in comparisons),
        "rounds": [str(seeds) for seeds in ends],
        "levels": [str(LEVELS[seeds]) for seeds in ends],
        "tuned": distinct(sweep.tune for sweep in sweeps if sweep.tune),
        "confirmed": any(row.judgement.first_stage for comparison in comparisons for row in comparison.rows),
        "tuned_again": any(row.repeats for comparison in comparisons for row in comparison.rows),
        "most_values": MOST_VALUES,
        "withheld": any(row.verdict in WITHHELD for comparison in comparisons for row in comparison.rows),
        "matched": any(sweep.match for sweep in sweeps),
    }


def all_runs(experiments: list[Experiment]) -> list[StoredRun]:
    return list({run.id: run for experiment in experiments for run in experiment.runs}.values())


def distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _whole(value: float | None) -> str:
    return show_number(value, "parameters")


def _name(index: int, words: Words) -> str:
    return Message("experiment", {"number": index + 1}).say(words)


def _table(name: str, words: Words, headers: list[str], lines: list[Any], texts: int = 4) -> Table:
    """The first `texts` columns hold text, the others numbers."""
    columns = [Column(words[key], [line[at] for line in lines], at >= texts) for at, key in enumerate(headers)]
    return Table(name, words[f"table.{name}"], [column for column in columns if any(column.cells)])
