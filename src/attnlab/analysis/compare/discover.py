"""Finding the comparisons in a collection: its sweeps, runs that differ in one thing, and a leaderboard per corpus."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, ValuesView
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from attnlab.analysis.compare.adaptive import adaptive_rows
from attnlab.analysis.compare.bootstrap import add_test_set_noise
from attnlab.analysis.compare.comparison import UNUSED, ComparedRows, Row, describe
from attnlab.analysis.compare.naming import choose_styles, name_folders, name_rows
from attnlab.analysis.compare.pooling import (
    Metric,
    add_columns,
    grouped,
    make_row,
    pools,
    sweep_rows,
    without_earlier_plugins,
)
from attnlab.analysis.compare.rounds import default_margin
from attnlab.analysis.compare.verdicts import comparable_columns, judge, keep_best
from attnlab.analysis.records.collect import Collection, collect_sweep
from attnlab.analysis.records.filters import matches
from attnlab.config.build import show
from attnlab.errors import UserError, suggest
from attnlab.files import digest
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.stored_run import StoredRun
from attnlab.runs.stored_sweep import MATCHED, StoredSweep

log = logging.getLogger(__name__)


def compare(
    found: Collection, metric: str | None = None, baseline: str | None = None, best_over: str | None = None
) -> list[ComparedRows]:
    """Every comparison, with its verdicts. An option applies wherever it can, and must apply somewhere."""
    metric_of = _chosen_metric(found.runs.values(), metric)
    comparisons: list[ComparedRows] = []
    for sweep in found.sweeps:
        if not metric and _lacks_study_metric(sweep, found):
            log.warning(
                f"Some runs of {sweep.name} lack its study's metric {sweep.record['metric']}, so the task's headline "
                "metric is used instead. If a plugin defines that metric, name the file with --plugins."
            )
        tables = list(_of_sweep(sweep, found, metric_of if metric else _study_metric(sweep, found)))
        comparisons += [each for each in tables if each.every_run]
    # A tuning run was picked for its score, so it would flatter any row that pooled it.
    cells = {cell.run for sweep in found.sweeps for cell in sweep.cells}
    judged = replace(found, runs={id: run for id, run in found.runs.items() if id in cells or id not in found.tuning})
    comparisons += [*_of_singles(judged, metric_of), *_leaderboards(judged, metric_of)]
    if best_over:
        tuned = [each for each in comparisons if best_over in each.columns and len(each.columns) > 1]
        if not tuned:
            raise UserError(
                f"--best-over {best_over} needs a comparison that varies this key and another, "
                f"such as the sweep -m model.pe=sin,rope {best_over}=A,B,C."
            )
        for comparison in tuned:
            keep_best(comparison, best_over)
    return _finished(comparisons, baseline)


def warn_of_other_metrics(comparisons: list[ComparedRows], metric: str | None) -> None:
    if metric and (others := [f"{each.name} uses {each.metric}" for each in comparisons if each.metric != metric]):
        log.warning(f"Some tables have no metric {metric}, so they keep their own: {', '.join(others)}.")


def of_runs(runs: list[StoredRun], metric: str | None, baseline: str | None) -> ComparedRows:
    """Any runs, in one table. The first one's variant is the baseline, unless another is named."""
    metric_of = _chosen_metric(runs, metric)
    rows = [make_row({}, pool, metric_of(runs)) for pool in pools(runs)]
    if len(columns := add_columns(rows, [])) > 1:  # each row is compared with the baseline, in whatever they differ
        first = rows[0].labels
        for row in rows:
            own = {key: value for key, value in row.labels.items() if value != first[key] and (row.runs[0].uses(key))}
            row.labels = {"variant": "baseline" if row is rows[0] else describe(own or row.labels)}
        columns = ["variant"]
    named = baseline or next((f"{key}={show(rows[0].labels[key])}" for key in columns), None)
    return _finished([ComparedRows("runs", "singles", columns, rows, metric_of(runs))], named)[0]


def _finished(comparisons: list[ComparedRows], baseline: str | None) -> list[ComparedRows]:
    """With verdicts, names and styles."""
    used = [_decide(comparison, baseline) for comparison in comparisons]
    if baseline and not any(used):
        tables = [each for each in comparisons if each.kind != "leaderboard"]
        valid = {f"{key}={show(value)}" for each in tables for row in each.rows for key, value in row.labels.items()}
        raise UserError(f"No comparison has the variant {baseline}. {suggest(baseline, sorted(valid))}")
    name_folders(comparisons)
    choose_styles(comparisons)
    for comparison in comparisons:
        name_rows(comparison)
        if not comparison.max_seeds:
            add_test_set_noise(comparison)
    return comparisons


def of_one_sweep(folder: Path) -> list[ComparedRows]:
    """The tables of the sweep whose record is in `folder`."""
    found = collect_sweep(folder)
    if named := found.sweeps and found.sweeps[0].record.get("metric"):
        add_own_metrics(found.runs.values(), only=str(named))
    return [each for each in compare(found) if each.kind == "sweep"]


def sweep_tables(sweep: StoredSweep, found: Collection) -> list[ComparedRows]:
    """A sweep's own tables as `compare` judges them, even before any run has started. The launcher steers by them."""
    comparisons = [each for each in _of_sweep(sweep, found, _study_metric(sweep, found)) if each.kind == "sweep"]
    for comparison in comparisons:
        _decide(comparison, None)
        name_rows(comparison)
    return comparisons


def _chosen_metric(every: ValuesView[StoredRun] | list[StoredRun], metric: str | None) -> Metric:
    """The user's metric in the tasks that have it, and each task's own elsewhere."""
    scored = {name[5:] for run in every for name in run.figures if name.startswith("test_")}
    if metric and metric not in scored:
        remedy = "If a plugin defines it, name the file with --plugins."
        raise UserError(f"No finished run has the metric {metric}. {suggest(metric, sorted(scored))} {remedy}")
    if metric and not any(run.direction(metric) for run in every if f"test_{metric}" in run.figures):
        raise UserError(
            f"It is not known whether a higher or a lower {metric} is better, so there can be no verdict. "
            "Choose a metric that the task declares, or register it in a plugin."
        )
    tasks = {run.config["task"] for run in every if f"test_{metric}" in run.figures}

    return lambda runs: metric if metric and runs[0].config["task"] in tasks else runs[0].metric


def _lacks_study_metric(sweep: StoredSweep, found: Collection) -> bool:
    named = sweep.record.get("metric")
    every = [found.runs.get(cell.run) for cell in sweep.cells] + [found.tuning.get(id) for id in sweep.tuning_runs]
    runs = [run for run in every if run and run.status == "finished"]
    return bool(named) and not all(f"test_{named}" in run.figures and run.direction(str(named)) for run in runs)


def _study_metric(sweep: StoredSweep, found: Collection) -> Metric:
    """The one that the study names, unless typed keys took it from some runs. Else the task's own."""
    named = None if _lacks_study_metric(sweep, found) else sweep.record.get("metric")
    return lambda runs: str(named or runs[0].metric)


def _of_sweep(sweep: StoredSweep, found: Collection, metric_of: Metric) -> Iterator[ComparedRows]:
    """One table, or one per metric in a sweep over tasks; each followed by its comparison of code versions."""
    own_metric = _study_metric(sweep, found)
    every = sweep_rows(sweep, found, metric_of)
    current = adaptive_rows(sweep, found, metric_of, own_metric) if sweep.is_adaptive else every
    known = {row: metric_of(runs) for row in every + current if (runs := row.runs or list(row.trials.values()))}
    metrics = list(dict.fromkeys(known.values())) or ["loss"]
    for metric in metrics:
        name = sweep.name if len(metrics) == 1 else f"{sweep.name}-{metric}"
        versions, rows = ([row for row in each if known.get(row, metrics[0]) == metric] for each in (every, current))
        by_code = _of_code_versions(f"{name}-code", versions, metric, sweep)
        table = ComparedRows(name, "sweep", list(sweep.axes), rows, metric, sweep)
        if not sweep.is_adaptive:
            table.rows = without_earlier_plugins(rows)
        shown = {run.parts for run in table.every_run}
        left_out = [row for row in versions if row.runs and row.runs[0].parts not in {"", *shown}]
        table.edited = list(dict.fromkeys(describe(row.labels) for row in left_out))
        for row, (labels, figures) in product(table.rows, sweep.published):
            if labels.items() <= row.labels.items():
                row.published |= {name: value for name, value in figures.items() if value is not None}
        if sweep.max_seeds:
            table.max_seeds = sweep.max_seeds
            is_own = all(own_metric([run]) == metric for run in table.runs) and not _lacks_study_metric(sweep, found)
            table.is_as_launched, table.margin = is_own, (sweep.margin if is_own else None) or default_margin(metric)
        if not sweep.is_adaptive:
            table.columns = add_columns(table.rows, table.columns, sweep.pools_code)
        yield table if sweep.is_adaptive else _without_lone_baselines(table, sweep)
        yield from by_code


def _of_code_versions(name: str, versions: list[Row], metric: str, sweep: StoredSweep) -> list[ComparedRows]:
    """Before and after an edit, for each variant that has both."""
    rows = [Row(dict(row.labels), row.runs, row.absent) for row in versions if row.runs]
    has_plugins = any(row.runs[0].parts for row in rows)
    if sweep.pools_code or not (sweep.axes or has_plugins or sweep.is_adaptive):
        return []
    adjusted = [*filter(None, [sweep.tune]), *(MATCHED if sweep.match else ())]
    columns = [key for key in add_columns(rows, list(sweep.axes), adjusted=adjusted) if key != "plugin code"]
    columns += ["code"] * ("code" not in columns)
    for row in rows:
        row.labels = {key: row.runs[0].revision if key == "code" else row.labels[key] for key in columns}
    twins = grouped(rows, lambda row: frozenset((row.labels | {"code": 0}).items()))
    both = [
        row
        for each in twins
        if len(each) > 1
        for row in sorted(each, key=lambda row: min(run.started for run in row.runs))
    ]
    return [ComparedRows(name, "code", columns, both, metric, sweep)] if both else []


def _without_lone_baselines(whole: ComparedRows, sweep: StoredSweep) -> ComparedRows:
    """Code that ran the baseline alone compares nothing in the sweep's table. The comparison of versions has it."""
    if whole.columns != [*sweep.axes, "code"] or not all(row.runs for row in whole.rows):
        return whole
    labels = {key: sweep.baseline.get(key, values[0]) for key, values in sweep.axes.items()}
    baselines = [row for row in whole.rows if labels.items() <= row.labels.items()]
    sizes = Counter(row.labels["code"] for row in whole.rows)
    lone = [row for row in baselines if sizes[row.labels["code"]] == 1]
    if len(lone) == len(baselines):
        return whole
    kept = [row for row in whole.rows if row not in lone]
    rows = [replace(row, labels={key: row.labels[key] for key in sweep.axes}) for row in kept]
    other_code = [row.runs[0].version for row in lone]
    return replace(whole, columns=add_columns(rows, list(sweep.axes)), rows=rows, other_code=other_code)


def _of_singles(found: Collection, metric_of: Metric) -> Iterator[ComparedRows]:
    """Variants that differ in one setting or in the code alone, where one at least belongs to no sweep's grid."""
    in_sweeps: dict[tuple[str, str, str], set[int]] = {}
    for index, sweep in enumerate(found.sweeps):
        for run in filter(None, (found.runs.get(cell.run) for cell in sweep.cells)):
            in_sweeps.setdefault((run.group, run.code, run.parts), set()).add(index)
    grids = {index for index, sweep in enumerate(found.sweeps) if sweep.axes or sweep.pools_code}

    for (key, rest), family in _families(pools(found.runs.values())).items():
        metric, axes = metric_of(family[0]), [] if key == "code" else [key]
        rows = [make_row({key: pool[0].value(key) for key in axes}, pool, metric) for pool in family]
        name = f"{family[0][0].corpus}-{key}-{digest(sorted(map(repr, rest)), 6)}"
        current = without_earlier_plugins(rows) if axes else rows
        sweeps = [in_sweeps.get((row.runs[0].group, row.runs[0].code, row.runs[0].parts), set()) for row in current]
        if all(each & grids for each in sweeps) or set.intersection(*sweeps):
            continue
        edited = list(dict.fromkeys(describe(row.labels) for row in rows if row not in current))
        columns = add_columns(current, axes)
        yield ComparedRows(name, "singles", columns, current, metric, edited=edited)


def _families(every: list[list[StoredRun]]) -> dict[tuple[str, frozenset[Any]], list[list[StoredRun]]]:
    """Pools filed under (a key, all their other settings), so that no pair of them needs to be looked at."""
    described = [
        pool[0].settings | {"code": pool[0].code, "test set": pool[0].data["fingerprints"].get("test")}
        for pool in every
    ]
    keys = sorted({key for each in described for key in each} - {"test set", "task", "data.name"})

    def varies(key: str, members: Iterable[int]) -> bool:
        """A plugin's code comes with the setting that names its part, so it counts only where code is compared."""
        return len({(described[at].get(key, ...), key == "code" and every[at][0].parts) for at in members}) > 1

    families: dict[tuple[str, frozenset[Any]], list[int]] = {}
    for key in (key for key in keys if varies(key, range(len(every)))):
        for index, each in enumerate(described):
            families.setdefault((key, frozenset(item for item in each.items() if item[0] != key)), []).append(index)
    return {
        (key, rest): [every[index] for index in members]
        for (key, rest), members in families.items()
        if varies(key, members)
    }


def _leaderboards(found: Collection, metric_of: Metric) -> Iterator[ComparedRows]:
    every = [make_row({}, pool, metric_of(pool)) for pool in pools(found.runs.values())]
    for rows in grouped(every, lambda row: (row.runs[0].corpus, row.runs[0].config["task"])):
        metric = metric_of(rows[0].runs)
        boards: dict[tuple[Any, ...], list[Row]] = {}
        for row in sorted(rows, key=lambda row: not row.finished):
            evaluation = (row.finished or row.runs)[0].evaluation(metric)
            if boards and not row.finished:  # it lacks a signature, and joins the board that it is most like
                evaluation = max(boards, key=lambda board: sum(a == b for a, b in zip(board, evaluation, strict=True)))
            boards.setdefault(evaluation, []).append(row)
        for board in boards.values():
            name = f"leaderboard-{board[0].runs[0].corpus}"
            comparison = ComparedRows(name, "leaderboard", add_columns(board, []), board, metric)
            for row in board:
                row.labels |= {key: UNUSED for key in row.labels if not row.runs[0].uses(key)}
            comparison.rows = sorted(board, key=comparison.standing)
            yield comparison


def _decide(comparison: ComparedRows, typed: str | None) -> bool:
    """Choose the compared column and its baseline, and judge. Returns whether the user's baseline applied."""
    columns = [] if comparison.kind == "leaderboard" else comparable_columns(comparison)
    columns = [key for key in columns if key == "code" or comparison.kind != "code"]
    rows = comparison.rows
    if columns and columns[0] not in (comparison.sweep.axes if comparison.sweep else ()):  # the oldest comes first
        rows = sorted(rows, key=lambda row: min((run.started for run in row.runs), default="~"))
    labels = [(key, row.labels[key]) for key in columns for row in rows]
    declared = comparison.sweep.baseline if comparison.sweep else {}
    asked = [(key, value) for key, value in labels if typed and matches(value, typed.removeprefix(f"{key}="))]
    choices = asked + [label for label in labels if label in declared.items()] + labels
    comparison.compared, value = choices[0] if choices else (None, None)
    if asked and declared and asked[0] not in declared.items():
        comparison.is_as_launched = False
    judge(comparison, value)
    return bool(asked)
