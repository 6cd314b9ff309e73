"""Finding the comparisons in a collection: its sweeps, runs that differ in one thing, and a leaderboard per corpus."""

import logging
from dataclasses import replace
from pathlib import Path

from attnlab.analysis.compare.comparison import ComparedRows, describe
from attnlab.analysis.compare.history import with_histories
from attnlab.analysis.compare.judging import judged, keep_best, typed_baselines, with_baseline
from attnlab.analysis.compare.naming import with_folder_names, with_row_names, with_styles
from attnlab.analysis.compare.of_singles import leaderboards, of_singles
from attnlab.analysis.compare.of_sweep import of_sweep
from attnlab.analysis.compare.pooling import Metric, make_row, pools, with_columns
from attnlab.analysis.compare.replaced import with_replaced
from attnlab.analysis.records.collect import Collection, collect_sweep
from attnlab.config.build import show
from attnlab.errors import UserError, suggest
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.scales import ACROSS_VOCABULARIES

log = logging.getLogger(__name__)


def compare(
    found: Collection, metric: str | None = None, baseline: str | None = None, best_over: str | None = None
) -> list[ComparedRows]:
    """Every comparison, with its verdicts. An option applies wherever it can, and must apply somewhere."""
    metric_of = _chosen_metric(list(found.runs.values()), metric)
    comparisons: list[ComparedRows] = []
    for sweep in found.sweeps:
        comparisons += [table for table in of_sweep(sweep, found, metric_of if metric else None) if table.every_run]
    # A tuning run was picked for its score, so it would flatter any row that pooled it.
    cells = {cell.run for sweep in found.sweeps for cell in sweep.cells}
    runs = {id: run for id, run in found.runs.items() if id in cells or id not in found.tuning}
    without_tuning = replace(found, runs=runs)
    comparisons += [*of_singles(without_tuning, metric_of), *leaderboards(without_tuning, metric_of)]
    if best_over:
        comparisons = _best_over(comparisons, best_over)
    return with_histories(_finished(comparisons, baseline), found)


def warn_of_other_metrics(comparisons: list[ComparedRows], metric: str | None) -> None:
    others = [f"{table.name} uses {table.metric}" for table in comparisons if table.metric != metric]
    if metric and others:
        log.warning(f"Some tables have no metric {metric}, so they keep their own: {', '.join(others)}.")


def of_runs(runs: list[StoredRun], metric: str | None, baseline: str | None) -> ComparedRows:
    """Any runs, in one table. The first one's variant is the baseline, unless another is named."""
    metric = _chosen_metric(runs, metric)(runs)
    columns, rows = with_columns([make_row({}, pool, metric) for pool in pools(runs)], [])
    if len(columns) > 1:  # each row is compared with the baseline, in whatever they differ
        first = rows[0].labels
        names = ["baseline"]
        for row in rows[1:]:
            own = {key: value for key, value in row.labels.items() if value != first[key] and row.runs[0].uses(key)}
            names.append(describe(own or row.labels))
        rows = [replace(row, labels={"variant": name}) for row, name in zip(rows, names, strict=True)]
        columns = ["variant"]
    named = baseline or next((f"{key}={show(rows[0].labels[key])}" for key in columns), None)
    return _finished([ComparedRows("runs", "singles", columns, rows, metric)], named)[0]


def of_one_sweep(folder: Path) -> list[ComparedRows]:
    """The tables of the sweep whose record is in `folder`."""
    found = collect_sweep(folder)
    if found.sweeps and found.sweeps[0].record.get("metric"):
        add_own_metrics(found.runs.values(), only=str(found.sweeps[0].record["metric"]))
    return [table for table in compare(found) if table.kind == "sweep"]


def _best_over(comparisons: list[ComparedRows], key: str) -> list[ComparedRows]:
    varied = [table for table in comparisons if key in table.columns and len(table.columns) > 1]
    varied = [table for table in varied if table.ladder != key]  # the best rung would always be the top one
    if not varied:
        raise UserError(
            f"--best-over {key} needs a comparison that varies this key and another, "
            f"such as the sweep -m model.pe=sin,rope {key}=A,B,C."
        )
    return [keep_best(table, key) if table in varied else table for table in comparisons]


def _finished(comparisons: list[ComparedRows], baseline: str | None) -> list[ComparedRows]:
    """With baselines, names, styles and verdicts."""
    if baseline and not any(typed_baselines(table, baseline) for table in comparisons):
        rows = [row for table in comparisons if table.kind != "leaderboard" for row in table.rows]
        valid = {f"{key}={show(value)}" for row in rows for key, value in row.labels.items()}
        raise UserError(f"No comparison has the variant {baseline}. {suggest(baseline, sorted(valid))}")
    comparisons = [with_row_names(with_baseline(with_replaced(table), baseline)) for table in comparisons]
    return [judged(table) for table in with_styles(with_folder_names(comparisons))]


def _chosen_metric(every: list[StoredRun], metric: str | None) -> Metric:
    """The user's metric in the tasks that have it, and each task's own elsewhere."""
    scored = {name.removeprefix("test_") for run in every for name in run.figures if name.startswith("test_")}
    if metric and metric not in scored:
        remedy = "If a plugin defines it, name the file with --plugins."
        raise UserError(f"No finished run has the metric {metric}. {suggest(metric, sorted(scored))} {remedy}")
    if metric and not any(run.direction(metric) for run in every if f"test_{metric}" in run.figures):
        raise UserError(
            f"It is not known whether a higher or a lower {metric} is better, so there can be no verdict. "
            "Choose a metric that the task declares, or register it in a plugin."
        )
    tasks = {run.config["task"] for run in every if f"test_{metric}" in run.figures}

    return lambda runs: metric if metric and runs[0].config["task"] in tasks else _own_metric(runs)


def _own_metric(runs: list[StoredRun]) -> str:
    """The task's headline metric, unless that is a score per token and the runs' tokens differ."""
    finished = [run for run in runs if run.status == "finished"]
    vocabularies = {run.data.get("vocabulary") for run in finished if run.depends_on_vocabulary(run.metric)}
    if len(vocabularies) > 1 and all(f"test_{ACROSS_VOCABULARIES}" in run.figures for run in finished):
        return ACROSS_VOCABULARIES
    return runs[0].metric
