"""The rows of a sweep that tunes, matches or adds seeds: each in the version that was last asked for."""

from attnlab.analysis.compare.comparison import Row
from attnlab.analysis.compare.pooling import Metric, make_row
from attnlab.analysis.compare.rounds import Score
from attnlab.analysis.records.collect import Collection
from attnlab.runs.stored_run import StoredRun
from attnlab.runs.stored_sweep import StoredSweep, SweepRow, Trials
from attnlab.verdicts.tuning import search


def adaptive_rows(sweep: StoredSweep, found: Collection, metric_of: Metric, tuned_by: Metric) -> list[Row]:
    damaged = {folder.name for folder in found.damaged}
    rows = []
    for asked in sweep.rows:
        runs = _current_runs(sweep, asked, found)
        row = make_row(asked.labels, runs, metric_of(runs)) if runs else Row(dict(asked.labels), [])
        cells = [cell for cell in sweep.cells if cell.labels == asked.labels and cell.run in asked.runs]
        row.absent = [
            "damaged" if cell.run in damaged else "not started" for cell in cells if cell.run not in found.runs
        ]
        if asked.match:
            row.match = asked.match
            row.adjusted |= {asked.match.key: asked.match.value} if asked.match.key else {}
        if asked.trials:
            _replay_tuning(row, asked.trials, found, tuned_by)
            # The runs say which value they had. A plugin's metric that has changed since could now choose another.
            value = runs[0].value(str(sweep.tune)) if runs else row.search and row.search.value
            row.adjusted |= {str(sweep.tune): value} if value else {}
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


def _replay_tuning(row: Row, trials: Trials, found: Collection, tuned_by: Metric) -> None:
    row.trials = {value: found.tuning[id] for value, id in trials.runs.items() if id in found.tuning}
    losses: dict[float, Score] = {}
    for value, run in row.trials.items():
        row.tuned_by = metric = tuned_by([run])
        score = run.figures.get(f"validation_{metric}")
        if run.status == "finished" and score is not None:
            losses[value] = score if run.direction(metric) == "lower" else -score
        elif run.status in ("finished", "diverged", "failed"):
            losses[value] = "failed" if run.status == "failed" else "diverged"
    row.search = search(trials.ladder, trials.start, losses)
