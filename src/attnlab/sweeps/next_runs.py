"""The runs that a sweep needs, as a pure function of its plan and of the runs that have ended.

Nothing else is remembered, so a command that is stopped and repeated reaches the same runs. The tests are those that
the table is made with. A sweep with listed seeds and no tuning needs all its runs at once, and never more.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from attnlab.errors import UserError
from attnlab.runs.stored_run import StoredRun
from attnlab.sweeps.plan import PlannedRow, Request, SweepPlan
from attnlab.verdicts.confirmation import judge_and_confirm
from attnlab.verdicts.samples import all_have_metric, losses_of, sample_of
from attnlab.verdicts.scales import scale_of
from attnlab.verdicts.tuning import Search, tune
from attnlab.verdicts.verdict import Verdict

Ended = Mapping[Request, StoredRun]  # finished, diverged or failed


@dataclass(frozen=True)
class Needs:
    requests: list[Request]  # all that are sure to be needed, also those that have ended
    metrics: dict[PlannedRow, str]
    searches: dict[PlannedRow, Search]  # of the rows that are tuned
    verdicts: dict[PlannedRow, Verdict]  # only with seed=auto
    starts: dict[PlannedRow, float]  # the first value of each search that has begun


def next_runs(plan: SweepPlan, ended: Ended) -> Needs:
    study_metric = _study_metric(plan, ended)
    metrics = {row: study_metric or row.metric for row in plan.rows}
    searches: dict[PlannedRow, Search] = {}
    starts: dict[PlannedRow, float] = {}
    for row in plan.rows:
        start = _start(plan, row, searches)
        if start is not None:
            starts[row] = start
            searches[row] = _search(plan, row, start, metrics[row], ended)
        elif row.trials:
            searches[row] = Search("waiting", ())
    verdicts = _verdicts(plan, metrics, searches, ended) if plan.auto_seeds else {}

    requests = []
    for row in plan.rows:
        tuned_value = None
        if row in searches:
            requests += [Request(row, seed, value, is_trial=True) for value, seed in searches[row].trials]
            tuned_value = searches[row].value
            if tuned_value is None:  # its seeds wait for the choice
                continue
        seeds = verdicts[row].seeds if plan.auto_seeds else row.seeds
        requests += [Request(row, seed, tuned_value) for seed in seeds]
    return Needs(requests, metrics, searches, verdicts, starts)


def _study_metric(plan: SweepPlan, ended: Ended) -> str | None:
    """None also if typed keys took that metric from some runs."""
    return plan.metric if plan.metric and all_have_metric(ended.values(), plan.metric) else None


def _start(plan: SweepPlan, row: PlannedRow, searches: dict[PlannedRow, Search]) -> float | None:
    """The choice of the rung below, or else the row's own value. None while that choice is not known."""
    if not row.trials:
        return None
    below = [searches[other] for other in plan.line(row) if other.rung < row.rung and other.trials]
    if not below:
        return row.trials.start
    chosen = below[-1].value
    if chosen is None:
        return None
    return min(row.trials.ladder, key=lambda value: abs(math.log(value / chosen)))


def _search(plan: SweepPlan, row: PlannedRow, start: float, metric: str, ended: Ended) -> Search:
    assert row.trials
    trials = {
        (request.tuned_value, request.seed): run
        for request, run in ended.items()
        if request.row is row and request.is_trial and request.tuned_value
    }
    if len({run.evaluation(metric) for run in trials.values() if run.status == "finished"}) > 1:
        raise UserError(
            f"sweep.tune={plan.tuned_key} changes how {metric} is measured, so its values cannot be ranked. "
            "Tune another key."
        )
    return tune(replace(row.trials, start=start), losses_of(trials, metric), metric)


def _verdicts(
    plan: SweepPlan, metrics: dict[PlannedRow, str], searches: dict[PlannedRow, Search], ended: Ended
) -> dict[PlannedRow, Verdict]:
    runs: dict[PlannedRow, list[StoredRun]] = defaultdict(list)
    for request, run in ended.items():
        if not request.is_trial:
            runs[request.row].append(run)
    failed = {row for row, found in searches.items() if found.state == "failed"}

    verdicts: dict[PlannedRow, Verdict] = {}
    # A sweep over tasks has one table per metric, and each rung of a ladder is a comparison of its own.
    for metric, rung in {(metrics[row], row.rung) for row in plan.rows}:
        rows = [row for row in plan.rows if (metrics[row], row.rung) == (metric, rung)]
        samples = {row: sample_of(runs[row], metric, tuning_failed=row in failed) for row in rows}
        directions = [run.direction(metric) for row in rows for run in runs[row]]
        margin = plan.margin if plan.metric in (None, metric) else None  # it is in the unit of the study's metric
        scale = scale_of(metric, "lower" if "lower" in directions else "higher", margin)
        fresh_seeds = {row: plan.fresh_seeds(row) for row in rows}
        of_losses = {row: plan.fresh_seeds_of_loss(row) for row in rows}
        baselines = plan.baselines(rows)
        verdicts |= judge_and_confirm(
            samples, baselines, scale, plan.auto_seeds, fresh_seeds, plan.absent_rows, of_losses
        )
    return verdicts
