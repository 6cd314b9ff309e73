"""Training commands that plan exactly the runs that a table has."""

import math
from collections.abc import Iterator
from pathlib import PureWindowsPath

from attnlab.analysis.compare.comparison import Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.obstacles import ancestors
from attnlab.analysis.tables.repeating import idle_keys, lost_settings, study_grid, typed_plugins
from attnlab.config.overrides import command_line, written
from attnlab.messages import invocation
from attnlab.runs.stored_run import StoredRun
from attnlab.runs.stored_sweep import StoredSweep


def run_commands(runs: list[StoredRun]) -> list[str]:
    """One for each of these runs, which differ in seed alone."""
    shared = without(own_overrides(runs[0]), "seed", "force")
    return [command_line(invocation("train"), [*shared, f"seed={run.seed}"]) for run in runs]


def earlier_commands(runs: list[StoredRun]) -> list[str]:
    """For the runs that these start from or learn from."""
    return [run_commands([run])[0] for run in ancestors(runs)]


def own_overrides(run: StoredRun) -> list[str]:
    overrides = run.record["overrides"]
    if _is_redefined(overrides, run):
        overrides = [f"data={run.config['data.name']}", *without(overrides, "study", "variant", "ablation", "data")]
    return [*overrides, *lost_settings(overrides, run)]


def sweep_command(overrides: list[str], seeds: list[int] | None) -> str:
    """Without `seeds`, it has seed=auto."""
    kept = without(overrides, "-m", "--multirun", "seed", "force")  # `force=true` would train finished runs again
    multirun = [] if any(argument.startswith("study=") for argument in kept) else ["-m"]
    listed = "auto" if seeds is None else ",".join(map(str, seeds))
    return command_line(invocation("train"), [*multirun, *kept, f"seed={listed}"])


def one_sweep(sweep: StoredSweep, rows: list[Row]) -> list[str]:
    """The arguments of the smallest grid that has these rows. An adaptive sweep's rows all belong to its method."""
    values = sweep.swept if sweep.is_adaptive else _values(sweep, rows)
    typed = {argument.partition("=")[0]: argument for argument in sweep.overrides}
    own = study_grid(sweep.overrides) if "study" in typed else {}
    axes = {
        key: f"{key}={','.join(map(written, swept))}"
        for key, swept in values.items()
        if swept != (sweep.axes[key] if key in typed else own.get(key))
    }
    overrides = [axes.pop(argument.partition("=")[0], argument) for argument in sweep.overrides] + list(axes.values())
    if not sweep.is_adaptive:
        overrides = _with_plugins(overrides, [row for row in rows if needs_other_plugins(sweep, row)])
    cells = [(cell_overrides(sweep, row), row.runs[-1]) for row in rows if row.runs]
    for lost in dict.fromkeys(
        argument for cell in cells if not _is_redefined(*cell) for argument in lost_settings(*cell)
    ):
        # With runs from before and after a change to a recipe, today's recipe is the one that goes on.
        key = lost.partition("=")[0]
        if len({run.config.get(key) for _, run in cells if run.uses(key)}) <= 1:
            overrides.append(lost)
    is_part = cells and values != sweep.swept
    return without(overrides, *set.intersection(*(idle_keys(*cell) for cell in cells))) if is_part else overrides


def exact_sweeps(sweep: StoredSweep, rows: list[Row]) -> list[str]:
    """One command, or several if the rows differ in their seeds or recipes, or do not fill a grid."""

    def needs(row: Row) -> tuple[tuple[int, ...], tuple[str, ...]]:
        waiting = [cell.seed for cell in sweep.cells if row.absent and cell.labels.items() <= row.labels.items()]
        seeds = {*(run.seed for run in row.runs), *waiting}
        lost = lost_settings(cell_overrides(sweep, row), row.runs[-1]) if row.runs else []
        return tuple(seed for seed in sweep.seeds if seed in seeds), tuple(lost)

    redefined = [row for row in rows if row.runs and _is_redefined(cell_overrides(sweep, row), row.runs[-1])]
    apart = [row for row in rows if row in redefined or needs_other_plugins(sweep, row)]
    plans = {row: needs(row) for row in rows if row not in apart}
    lines = [
        sweep_command(one_sweep(sweep, part), list(plans[part[0]][0]))
        for alike in grouped(plans, plans.__getitem__)
        for part in _grids(sweep, alike)
    ]
    return list(dict.fromkeys([*lines, *map(row_command, apart)]))


def needs_other_plugins(sweep: StoredSweep, row: Row) -> bool:
    """A sweep's record names only the plugins of its latest command."""
    if not row.runs or not typed_plugins(row.runs[-1].record["overrides"]):
        return False
    named = {PureWindowsPath(path).name for path in typed_plugins(sweep.overrides)}
    return not named.issuperset(row.runs[-1].record["code"].get("entry_points") or ())


def row_command(row: Row) -> str:
    return sweep_command(own_overrides(row.runs[0]), [run.seed for run in row.runs])


def without(overrides: list[str], *keys: str) -> list[str]:
    return [argument for argument in overrides if argument.partition("=")[0] not in keys]


def _with_plugins(overrides: list[str], rows: list[Row]) -> list[str]:
    if not rows:
        return overrides
    paths = [path for row in rows for path in typed_plugins(row.runs[-1].record["overrides"])]
    by_name = {PureWindowsPath(path).name: path for path in [*paths, *typed_plugins(overrides)]}
    return [f"plugins={written(list(by_name.values()))}", *without(overrides, "plugins")]


def _is_redefined(overrides: list[str], run: StoredRun) -> bool:
    """Whether its variant or ablation means something else today. These come last, so no typed key can undo that."""
    lost = lost_settings(overrides, run)
    return bool(lost) and without(lost, *idle_keys([*overrides, *lost], run)) != lost


def _grids(sweep: StoredSweep, rows: list[Row]) -> Iterator[list[Row]]:
    """The rows in parts, each of which has every combination of its values."""
    values = _values(sweep, rows)
    if math.prod(map(len, values.values())) == len({tuple(row.labels[key] for key in values) for row in rows}):
        yield rows
        return
    key = next(key for key, swept in values.items() if len(swept) > 1)
    for part in grouped(rows, lambda row: row.labels[key]):
        yield from _grids(sweep, part)


def _values(sweep: StoredSweep, rows: list[Row]) -> dict[str, list[object]]:
    return {
        key: [value for value in swept if any(row.labels[key] == value for row in rows)]
        for key, swept in sweep.axes.items()
    }


def cell_overrides(sweep: StoredSweep, row: Row) -> list[str]:
    given = next((asked.given for asked in sweep.rows if asked.labels.items() <= row.labels.items()), {})
    own = {key: row.labels[key] for key in sweep.swept} | given | row.adjusted
    return [*without(sweep.overrides, *own), *(f"{key}={written(value)}" for key, value in own.items())]
