"""A sweep from its arguments to its table, whichever launcher runs the jobs. sweeps/__init__.py lists the steps."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from attnlab.config.overrides import command_line
from attnlab.errors import UserError
from attnlab.job.job import Job
from attnlab.job.plan import Planner
from attnlab.launch.ladder_cost import print_ladder_cost
from attnlab.launch.outlook import outlook
from attnlab.launch.pool import Work
from attnlab.messages import ANSWER, invocation, shown
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, inspect_run, note_latest
from attnlab.sweeps.cells import plan_cells
from attnlab.sweeps.grid import expand
from attnlab.sweeps.record import published_figures, record_sweep
from attnlab.sweeps.record_folder import refuse_taken_name
from attnlab.sweeps.rows import plan_sweep
from attnlab.sweeps.state import SweepState

log = logging.getLogger("attnlab")
PLANNED = {
    "new": "new",
    "damaged": "new",
    "unfinished": "to be resumed",
    "finished": "finished",
    "diverged": "diverged",
}

Launch = Callable[[Work], dict[str, str]]  # runs the jobs that are not done; returns each failure's cause by id


def run_sweep(composer: Composer, arguments: list[str], launch: Launch, remote_device: str | None = None) -> None:
    grid = expand(composer, arguments)
    deadline = time.time() + 60 * grid.options.minutes if grid.options.minutes else None
    planner = Planner(composer.flags, remote_device)
    cells, refused_cells = plan_cells(grid, composer, planner)
    refuse_taken_name(cells[0][1].folder.parent.parent / "sweeps", grid)
    plan, unmatched_rows = plan_sweep(grid, cells, composer, planner)

    state = SweepState(grid, plan, cells, composer, planner)
    first_jobs = state.advance([], {})
    _announce(state)

    failed = 0
    if state.distinct_jobs[0].config.dry_run:
        planned = [{"id": job.folder.name, "name": job.name, "state": job.state} for job in state.distinct_jobs]
        ANSWER.update(comparisons=[], planned=planned)
        for job in state.distinct_jobs:
            print(f"{_planned_as(job):14} {job.name}  {job.folder.name}")
        if plan.ladder:
            print_ladder_cost(state, plan.ladder.key)
    else:
        published = published_figures(grid, composer, state.distinct_jobs)
        record_sweep(state, published)

        def more_jobs(ended: list[Job], failures: dict[str, str]) -> list[Job]:
            requests = len(state.jobs)
            jobs = state.advance(ended, failures)
            if len(state.jobs) > requests:
                record_sweep(state, published)
            return jobs

        causes = launch(Work(first_jobs, _widest(state), more_jobs, lambda: outlook(state), deadline))
        folder = record_sweep(state, published)  # it may have been renamed while its jobs waited in a queue
        _print_table(folder)
        failed = _summarise(state, causes, deadline, folder)

    counts = {"runs not finished": failed, "cells that cannot run": refused_cells, "rows not matched": unmatched_rows}
    problems = [f"{problem}: {count}" for problem, count in counts.items() if count]
    if problems:
        raise UserError(f"The sweep is incomplete ({'; '.join(problems)}). See above.")


def _widest(state: SweepState) -> list[Job]:
    """Jobs like those of the first round, done or not. They fix the number of workers, and so each run's threads."""
    if not state.grid.is_adaptive:
        return state.distinct_jobs
    rows = state.plan.rows
    by_row = {request.row: job for request, job in state.jobs.items()}
    if state.plan.ladder:  # as in the plain sweep. The top rung's jobs need most memory, but may not be planned yet
        by_row = {row: state.planned_job(row, {"seed": row.seeds[0]}) for row in rows if not row.rung}
    at_once = len(rows[0].seeds)
    if state.plan.tuned_key:
        at_once = max(at_once, 2)  # tuning starts with two values
    return list(by_row.values()) * at_once


def _announce(state: SweepState) -> None:
    jobs = state.distinct_jobs
    ahead = outlook(state)
    fewest = len(state.ended) + ahead.fewest
    most = len(state.ended) + ahead.most
    states = _tally([_planned_as(job) for job in jobs])
    if most > len(jobs):
        log.info(f"Runs: at least {fewest} and at most {most}. Planned so far: {states}.")
    elif len(jobs) < len(state.jobs):
        log.info(f"Runs: {len(jobs)} ({len(state.jobs)} cells; those with the same config share one run). {states}.")
    else:
        log.info(f"Runs: {len(jobs)}. {states}.")
    if len({job.training or job.folder for job in jobs}) < len(jobs):
        log.info("Runs that differ only in their decoding settings share one training.")


def _planned_as(job: Job) -> str:
    return "new" if job.config.force else PLANNED[job.state]


def _print_table(folder: Path) -> None:
    from attnlab.analysis.page.terminal import print_answer  # here, so that the first runs do not wait for it

    print_answer(folder)


def _summarise(state: SweepState, causes: dict[str, str], deadline: float | None, folder: Path) -> int:
    """Returns the number of runs that failed."""
    is_late = deadline is not None and time.time() > deadline
    statuses = {}
    ANSWER["runs"] = []
    for job in state.distinct_jobs:
        status, record = (job.state, None) if job.is_done else inspect_run(job.folder)
        if status not in DONE:
            status = "left for later" if is_late and job.folder.name not in causes else "failed"
        cause = None
        if status == "failed":
            cause = causes.get(job.folder.name) or (record or {}).get("error") or "It did not finish."
            print(f"Failed: {job.name}\n  {cause}")
            if (job.folder / "train.log").exists():
                print(f"  Log: {shown(job.folder / 'train.log')}")
        statuses[job.folder] = status
        ANSWER["runs"].append({"id": job.folder.name, "name": job.name, "state": status, "error": cause})
    if "left for later" in statuses.values():
        print("The time limit sweep.minutes was reached. Repeat the command to continue.")

    judged = [state.jobs[request].folder for request in state.needs.requests if not request.is_trial]
    finished = [run for run in judged if statuses[run] == "finished"]
    if finished:
        note_latest(finished[-1])
    log.info(f"The sweep is named {folder.name}.", extra={"sweep": folder})
    output_dir = state.distinct_jobs[0].config.output_dir
    folders = [] if Path(output_dir) == Path("outputs") else [output_dir]
    outcomes = list(statuses.values())
    print(f"{_tally(outcomes)}. For plots and the results page: {command_line(invocation('aggregate'), folders)}")
    return outcomes.count("failed")


def _tally(words: list[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())
