"""The rows of a sweep that tunes, matches or adds seeds: each in the version that was last asked for."""

from dataclasses import replace

from attnlab.analysis.compare.comparison import Row
from attnlab.analysis.compare.pooling import Metric, make_row
from attnlab.analysis.records.collect import Collection
from attnlab.runs.stored_run import StoredRun
from attnlab.runs.stored_sweep import StoredSweep, SweepRow, Trials
from attnlab.verdicts.samples import losses_of
from attnlab.verdicts.tuning import TUNING_SEED, tune


def adaptive_rows(sweep: StoredSweep, found: Collection, metric_of: Metric, tuned_by: Metric) -> list[Row]:
    damaged = {folder.name for folder in found.damaged}
    rows = []
    for asked in sweep.rows:
        runs = _current_runs(sweep, asked, found)
        row = make_row(asked.labels, runs, metric_of(runs)) if runs else Row(dict(asked.labels), [])
        cells = [cell for cell in sweep.cells if cell.labels == asked.labels and cell.run in asked.runs]
        missing = [cell.run for cell in cells if cell.run not in found.runs]
        row = replace(row, absent=["damaged" if id in damaged else "not started" for id in missing], match=asked.match)
        row = replace(row, rung=asked.rung, attempt=asked.attempt)
        if asked.match and asked.match.key:
            row = replace(row, adjusted={asked.match.key: asked.match.value})
        if asked.trials:
            row = _with_tuning(row, str(sweep.tune), asked.trials, found, tuned_by)
        rows.append(row)
    return rows


def _current_runs(sweep: StoredSweep, asked: SweepRow, found: Collection) -> list[StoredRun]:
    """Seeds from an earlier list count too, if they are of the same version. Rounds name all the runs that they use."""

    def version(run: StoredRun) -> tuple[object, ...]:
        return run.group, sweep.pools_code or (run.code, run.parts)

    every = [found.runs[cell.run] for cell in sweep.cells if cell.labels == asked.labels and cell.run in found.runs]
    named = [run for run in every if run.id in asked.runs]
    earlier = [run for run in every if named and not sweep.max_seeds and version(run) == version(named[0])]
    return sorted({run.seed: run for run in earlier + named}.values(), key=lambda run: run.seed)


def _with_tuning(row: Row, key: str, asked: Trials, found: Collection, tuned_by: Metric) -> Row:
    trials = {value: found.tuning[id] for value, id in asked.runs.items() if id in found.tuning}
    metric = tuned_by(list(trials.values())) if trials else ""
    repeats = {trial: found.tuning[id] for trial, id in asked.repeats.items() if id in found.tuning}
    every = {(value, TUNING_SEED): run for value, run in trials.items()} | repeats
    replayed = tune(asked, losses_of(every, metric), metric)
    # The runs say which value they had. A plugin's metric that has changed since could now choose another.
    value = row.runs[0].value(key) if row.runs else replayed.value
    adjusted = row.adjusted | {key: value} if value else row.adjusted
    return replace(row, trials=trials, repeats=repeats, tuned_by=metric, search=replayed, adjusted=adjusted)
