"""What the page shows of each single run, as data for its script."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.page.section import PageSection
from attnlab.analysis.records.collect import Collection
from attnlab.analysis.records.filters import GROUPS
from attnlab.analysis.records.history import read_names, read_series
from attnlab.analysis.tables.commands import earlier_commands, run_commands
from attnlab.analysis.tables.numbers import show_number
from attnlab.analysis.tables.obstacles import ancestors, obstacles
from attnlab.analysis.tables.wording import ENGLISH, figure_name
from attnlab.config.build import show
from attnlab.runs.stored_run import COSTS, HELD_OUT, StoredRun

POINTS, FEWEST_POINTS, MOST_POINTS = 500_000, 20, 400  # in the whole page, then in one curve
COST_NAMES = ENGLISH | {"total_seconds": "total time (s)", "peak_memory_mb": "peak memory (MB)"}
CAUSES = {
    "diverged": "Its score is NaN or infinite.",
    "failed": "No cause was recorded. See train.log in its folder.",
    "interrupted": "It was stopped. Repeat its command to resume it.",
    "running": "It is still training, or its process was killed. If it was killed, repeat its command to resume it.",
}


@dataclass
class Place:
    comparison: str
    title: str
    name: str  # the run's name in that comparison


@dataclass
class RunView:
    run: StoredRun  # as the tables count it, where an overflowed score makes it diverged
    places: dict[str, Place] = field(default_factory=dict)  # by the name of the comparison

    @property
    def name(self) -> str:
        return next((place.name for place in self.places.values()), self.run.corpus)

    def name_in(self, section: PageSection | None) -> str:
        return self.places[section.name].name if section and section.name in self.places else self.name

    @property
    def status(self) -> str:
        """As tables say it. A run that is recorded as running may have been killed."""
        return "unfinished" if self.run.status == "running" else self.run.status

    @property
    def cause(self) -> str:
        """Why it has no score."""
        return "" if self.run.status == "finished" else str(self.run.record.get("error") or CAUSES[self.run.status])


def run_views(found: Collection, sections: list[PageSection]) -> dict[str, RunView]:
    """By id. Rows of one table that share a run share its name too."""
    views: dict[str, RunView] = {}
    for section in sections:
        for row in section.comparison.rows + section.comparison.discarded:
            named = [(run, row.name) for run in row.runs]
            named += [(run, f"{row.name}, tuning run at {show(value)}") for value, run in row.trials.items()]
            for run, name in named:
                places = views.setdefault(run.id, RunView(run)).places
                if section.name in places:
                    places[section.name].name += f" or {name}"
                else:
                    places[section.name] = Place(section.name, section.title, name)
    return {id: RunView(run) for id, run in (found.tuning | found.runs).items()} | views


def run_data(views: dict[str, RunView], with_curves: bool) -> list[dict[str, Any]]:
    """One item for each set of runs that differ in seed alone, so that their settings are in the page only once."""
    points = POINTS // max(1, len(views))
    data = []
    for seeds in grouped(views.values(), lambda view: (view.run.group, view.run.code, view.run.parts)):
        seeds.sort(key=lambda view: view.run.seed)
        runs = [view.run for view in seeds]
        commands = run_commands(runs)
        shown = [
            _run(view, command, points if with_curves else None) for view, command in zip(seeds, commands, strict=True)
        ]
        said = [obstacle.say() for obstacle in obstacles([*ancestors(runs), *runs])]
        data.append({"runs": shown, "obstacles": said, "earlier": earlier_commands(runs), **_settings(runs[0])})
    return data


def _settings(run: StoredRun) -> dict[str, Any]:
    keys = [key for key in run.config if not key.startswith("corpus.") and key != "seed"]
    return {
        "settings": {key: show(run.value(key)) for key in run.settings},
        "defaults": {key: show(run.config[key]) for key in keys if key not in run.settings and run.uses(key)},
        "choices": {group: show(run.config.get(key)) for group, key in GROUPS.items()},  # for the search
    }


def _run(view: RunView, command: str, points: int | None) -> dict[str, Any]:
    run = view.run
    metrics = dict.fromkeys(name.removeprefix("test_") for name in run.figures if name.startswith("test_"))
    said = [*map(str, run.record.get("warnings") or ()), *(text for kind in run.check.values() for text in kind)]
    return {
        "id": run.id,
        "name": view.name,
        "seed": str(run.seed),
        "status": view.status,
        "cause": view.cause,
        "places": [asdict(place) for place in view.places.values()],
        "warnings": list(dict.fromkeys(said)),
        "scores": [
            [metric, *(show_number(run.figures.get(f"{split}_{metric}"), metric) for split in HELD_OUT)]
            for metric in metrics
        ],
        "facts": {name: value for name, value in _facts(run).items() if value},
        "command": command,
        "curves": _curves(run, points) if points is not None else None,
    }


def _facts(run: StoredRun) -> dict[str, str]:
    hardware, device, threads, *_ = run.machine
    rows = ", ".join(f"{count:,} {split}" for split, count in run.data["rows"].items())
    flags = "".join(f" ({flag})" for flag in ("synthetic", "subset") if run.data.get(flag))
    kernels = run.record.get("kernels")
    return {
        "corpus": run.corpus + flags,
        "rows": rows,
        **{COST_NAMES.get(name, name): _cost(run.figures.get(name)) for name in COSTS},
        "training shared with": str(run.record.get("trained_in") or ""),
        "machine": f"{hardware}; device: {device}, threads: {threads}",
        "kernels": ", ".join(f"{name}: {form}" for name, form in kernels.items()) if isinstance(kernels, dict) else "",
        "code": run.revision,
        "plugins": ", ".join(map(str, run.record["code"].get("plugins") or ())),
        "commit": str((run.record.get("environment") or {}).get("commit") or "")[:12],
        "started": run.started,
    }


def _cost(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _curves(run: StoredRun, points: int) -> list[dict[str, Any]]:
    """Every value in metrics.jsonl. A long curve keeps the lowest and the highest point of each stretch."""
    curves = []
    names = [name for name in read_names(run.folder) if name not in ("step", "epoch", "seconds")]
    points = min(max(points // max(1, len(names)), FEWEST_POINTS), MOST_POINTS)
    for name in sorted(names, key=lambda name: not name.startswith(("train_", "validation_"))):
        steps, values = read_series(run.folder, "step", name)
        if not len(steps):
            continue
        stretches = np.array_split(np.arange(len(steps)), min(len(steps), points // 2))
        extremes = (stretch[pick(values[stretch])] for stretch in stretches for pick in (np.argmin, np.argmax))
        kept = sorted({0, len(steps) - 1, *extremes})
        title = figure_name(name) if name in ENGLISH or name.startswith("validation_") else name
        curves.append({"name": title, "points": [[int(steps[at]), float(f"{values[at]:.5g}")] for at in kept]})
    return curves
