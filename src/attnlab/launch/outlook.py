"""For the live view: where each row of a sweep stands, and how many runs may still come."""

import math
from dataclasses import dataclass
from pathlib import Path

from attnlab.analysis.tables.numbers import show_difference, show_speedup
from attnlab.errors import counted
from attnlab.launch.display import Outlook
from attnlab.runs.stored_run import StoredRun
from attnlab.sweeps.cells import cell_name
from attnlab.sweeps.plan import PlannedRow, baseline_of
from attnlab.sweeps.state import SweepState
from attnlab.verdicts.ladder import Rung, climb
from attnlab.verdicts.rounds import round_ends
from attnlab.verdicts.tuning import MOST_REPEATS, MOST_VALUES, TUNING_SEEDS
from attnlab.verdicts.verdict import Verdict

FEWEST_VALUES = 3  # a best one, and a worse one on each side
SEEDS_A_ROUND = 2.5  # on average, up to ten seeds


@dataclass(frozen=True)
class Further:
    """The runs of one row that are not planned yet."""

    fewest: int
    most: int
    in_series: int  # the most that must each wait for the one before


def outlook(state: SweepState) -> Outlook:
    waiting = len(state.distinct_jobs) - len(state.ended)
    if not state.grid.is_adaptive:
        return Outlook([], waiting, waiting)

    rows = list(state.plan.rows)
    trials: dict[PlannedRow, list[Path]] = {row: [] for row in rows}
    seeds: dict[PlannedRow, list[Path]] = {row: [] for row in rows}
    for request, job in state.jobs.items():
        folders = trials if request.is_trial else seeds
        folders[request.row].append(job.folder)
    baselines = state.plan.baselines(rows)
    undecided = [row for row, verdict in state.needs.verdicts.items() if verdict.progress == "waiting"]
    open_rows = {*undecided, *(baselines[row] for row in undecided)}
    may_need = _possible_seeds(state, undecided)

    speedups = _speedups(state, seeds)

    lines = []
    further: dict[Path | PlannedRow, Further] = {}  # rows with equal settings share their runs, and count once
    for row in rows:
        stage = _stage(state, row, trials[row], seeds[row], row in open_rows)
        so_far = ", ".join(filter(None, [_so_far(state, row), speedups.get(row)]))
        lines.append((cell_name(row.labels, tuple(row.labels)), stage, so_far))
        own = _further(state, row, len(seeds[row]), may_need[row])
        first_run = next(iter(trials[row] + seeds[row]), row)  # it has none while the rung below is tuned
        further[first_run] = max(own, further.get(first_run, own), key=lambda runs: runs.most)
    return Outlook(
        lines,
        fewest=waiting + sum(runs.fewest for runs in further.values()),
        most=waiting + sum(runs.most for runs in further.values()),
        in_series=max(runs.in_series for runs in further.values()),
    )


def _possible_seeds(state: SweepState, undecided: list[PlannedRow]) -> dict[PlannedRow, int]:
    """How many seeds each row has at the end, if the undecided rows need all their rounds and a confirmation."""
    plan = state.plan
    seeds: dict[PlannedRow, set[int]] = {row: set() for row in plan.rows}
    for row, verdict in state.needs.verdicts.items():
        seeds[row].update(verdict.seeds)
    for row in undecided:
        last = round_ends(len(plan.auto_seeds))[-1]
        first_stage = () if state.needs.verdicts[row].first_stage else plan.auto_seeds[:last]
        for side in (row, baseline_of(row, list(plan.rows), plan.compared) or row):
            seeds[side].update(first_stage, plan.fresh_seeds(row)[:last], plan.fresh_seeds_of_loss(row)[:last])
    return {row: len(own) for row, own in seeds.items()}


def _further(state: SweepState, row: PlannedRow, planned_seeds: int, possible_seeds: int) -> Further:
    fewest = most = in_series = 0
    search = state.needs.searches.get(row)
    if row.trials and search and search.state == "waiting":
        values = row.trials.ladder
        more_trials = min(MOST_VALUES, len(values)) - len(search.tried)
        fewest = len(row.seeds)
        if len(values) > FEWEST_VALUES and row.trials.start not in (values[0], values[-1]):
            fewest += max(0, FEWEST_VALUES - len(search.tried))
        most = more_trials + len(row.seeds)
        in_series = more_trials + 1
        if row.trials.has_further_seeds:
            most += MOST_REPEATS - len(search.repeats)
            in_series += len(TUNING_SEEDS)
    more_seeds = possible_seeds - max(len(row.seeds), planned_seeds)
    if more_seeds > 0:
        most += more_seeds
        in_series += math.ceil(more_seeds / SEEDS_A_ROUND)
    return Further(fewest, most, in_series)


def _stage(state: SweepState, row: PlannedRow, trials: list[Path], seeds: list[Path], is_open: bool) -> str:
    search = state.needs.searches.get(row)
    if search and search.state == "failed":
        return "tuning failed"
    if search and not search.tried:
        return "waiting for the rung below"
    if search and search.value is None and search.repeats:
        return "tuning, with further seeds"
    if search and search.value is None:
        return f"tuning, value {sum(folder in state.ended for folder in trials) + 1}"
    done = sum(folder in state.ended for folder in seeds)
    verdict = state.needs.verdicts.get(row)
    if done < len(seeds) and verdict and verdict.first_stage:
        first = len(verdict.first_stage.seeds)
        return f"confirming, seed {done - first + 1} of {len(seeds) - first}"
    if done < len(seeds):
        return f"seed {done + 1} of {len(seeds)}"
    if is_open:
        return f"{counted(done, 'seed')}, waiting"
    return f"{counted(done, 'seed')}, {verdict.word if verdict else 'done'}"


def _speedups(state: SweepState, seeds: dict[PlannedRow, list[Path]]) -> dict[PlannedRow, str]:
    """On a ladder, once two rungs have their runs."""
    plan = state.plan
    baselines = plan.baselines(list(plan.rows))

    def runs(row: PlannedRow | None) -> list[StoredRun]:
        return list(filter(None, map(state.ended.get, seeds[row]))) if row else []

    def rung(row: PlannedRow) -> Rung:
        verdict = state.needs.verdicts.get(row, Verdict("unclear"))
        is_complete = len(runs(row)) == len(seeds[row]) and len(runs(baselines[row])) >= len(seeds[row])
        return Rung(runs(row), runs(baselines[row]), verdict, is_complete)

    found: dict[PlannedRow, str] = {}
    for top in plan.rows:
        if plan.ladder and not top.rung and baselines[top] is not top:
            line = plan.line(top)
            so_far = climb([rung(row) for row in line], state.needs.metrics[top], in_rounds=bool(plan.auto_seeds))
            found |= {line[at]: f"speed-up {show_speedup(speedup)}" for at, speedup in so_far.speedups.items()}
    return found


def _so_far(state: SweepState, row: PlannedRow) -> str:
    verdict = state.needs.verdicts.get(row)
    if not verdict or not verdict.difference:
        return ""
    metric = state.needs.metrics[row]
    difference, low, high = show_difference(verdict, metric)
    return f"{difference} {metric} ({low} … {high})" if low else f"{difference} {metric}"
