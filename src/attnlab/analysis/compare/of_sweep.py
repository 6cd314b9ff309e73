"""The tables of one sweep: its own, and those that compare versions of the code."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from attnlab.analysis.compare.adaptive import adaptive_rows
from attnlab.analysis.compare.attempts import with_attempts
from attnlab.analysis.compare.comparison import ComparedRows, Row, describe
from attnlab.analysis.compare.pooling import Metric, grouped, sweep_rows, with_columns, without_earlier_plugins
from attnlab.analysis.records.collect import Collection
from attnlab.runs.stored_sweep import MATCHED, StoredSweep
from attnlab.verdicts.samples import all_have_metric

log = logging.getLogger(__name__)


def of_sweep(sweep: StoredSweep, found: Collection, chosen: Metric | None) -> Iterator[ComparedRows]:
    """One table, or one per metric in a sweep over tasks; each followed by its comparison of code versions."""
    lacks_metric = _lacks_study_metric(sweep, found)
    if lacks_metric and not chosen:
        log.warning(
            f"Some runs of {sweep.name} lack its study's metric {sweep.record['metric']}, so the task's headline "
            "metric is used instead. If a plugin defines that metric, name the file with --plugins."
        )
    own_metric = _study_metric(None if lacks_metric else sweep.record.get("metric"))
    metric_of = chosen or own_metric
    every = sweep_rows(sweep, found, metric_of)
    current = adaptive_rows(sweep, found, metric_of, own_metric) if sweep.is_adaptive else every
    known = {row: metric_of(row.runs or list(row.trials.values())) for row in every + current if row.runs or row.trials}
    metrics = list(dict.fromkeys(known.values())) or ["loss"]
    for metric in metrics:
        name = sweep.name if len(metrics) == 1 else f"{sweep.name}-{metric}"
        versions = [row for row in every if known.get(row, metrics[0]) == metric]
        rows = [_with_published(row, sweep) for row in current if known.get(row, metrics[0]) == metric]
        table = ComparedRows(name, "sweep", list(sweep.axes), rows, metric, sweep)
        if sweep.is_adaptive:
            is_own = not lacks_metric and all(own_metric([run]) == metric for run in table.runs)
            yield replace(
                _with_edited(table, versions, sweep, found),
                max_seeds=sweep.max_seeds,
                margin=sweep.margin if is_own else None,
                is_as_launched=is_own and not sweep.hidden_rows and not sweep.hides_seeds,
            )
        else:
            table = _with_edited(replace(table, rows=without_earlier_plugins(rows)), versions, sweep, found)
            columns, rows = with_columns(table.rows, table.columns, sweep.pools_code)
            yield _without_lone_baselines(replace(table, columns=columns, rows=rows), sweep)
        yield from _of_code_versions(f"{name}-code", versions, metric, sweep)


def _lacks_study_metric(sweep: StoredSweep, found: Collection) -> bool:
    """Typed keys can take it from some runs, and a plugin's metric is missing without the plugin."""
    named = sweep.record.get("metric")
    every = [found.runs.get(cell.run) for cell in sweep.cells] + [found.tuning.get(id) for id in sweep.tuning_runs]
    return bool(named) and not all_have_metric(filter(None, every), str(named))


def _study_metric(named: str | None) -> Metric:
    return lambda runs: str(named or runs[0].metric)


def _with_published(row: Row, sweep: StoredSweep) -> Row:
    published: dict[str, float] = {}
    for labels, figures in sweep.published:
        if labels.items() <= row.labels.items():
            published |= {name: value for name, value in figures.items() if value is not None}
    return replace(row, published=published)


def _with_edited(table: ComparedRows, versions: list[Row], sweep: StoredSweep, found: Collection) -> ComparedRows:
    shown = {"", *(run.parts for run in table.every_run)}
    left_out = [row for row in versions if row.runs and row.runs[0].parts not in shown]
    table = replace(table, edited=list(dict.fromkeys(describe(row.labels) for row in left_out)))
    return with_attempts(table, sweep, found, 0 if sweep.is_adaptive else len(left_out))


def _of_code_versions(name: str, versions: list[Row], metric: str, sweep: StoredSweep) -> Iterator[ComparedRows]:
    """Before and after an edit, for each variant that has both."""
    rows = [row for row in versions if row.runs]
    has_plugins = any(row.runs[0].parts for row in rows)
    if sweep.pools_code or not (sweep.axes or has_plugins or sweep.is_adaptive):
        return
    adjusted = [*filter(None, [sweep.tune]), *(MATCHED if sweep.match else ())]
    columns, rows = with_columns(rows, list(sweep.axes), adjusted=adjusted)
    columns = [key for key in dict.fromkeys([*columns, "code"]) if key != "plugin code"]

    def by_revision(row: Row) -> Row:
        labels = row.labels | {"code": row.runs[0].revision}
        return replace(row, labels={key: labels[key] for key in columns})

    both: list[Row] = []
    for twins in grouped(map(by_revision, rows), lambda row: frozenset((row.labels | {"code": 0}).items())):
        if len(twins) > 1:
            both += sorted(twins, key=lambda row: min(run.started for run in row.runs))
    if both:
        yield ComparedRows(name, "code", columns, both, metric, sweep)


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
    kept = [replace(row, labels={key: row.labels[key] for key in sweep.axes}) for row in whole.rows if row not in lone]
    columns, rows = with_columns(kept, list(sweep.axes))
    return replace(whole, columns=columns, rows=rows, other_code=[row.runs[0].version for row in lone])
