"""A sweep from its arguments to its summary, whichever launcher runs the jobs."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attnlab.config.build import show
from attnlab.config.overrides import command_line, written
from attnlab.errors import UserError
from attnlab.job.job import Job, clear_the_way
from attnlab.job.plan import Planner
from attnlab.launch.pool import Work
from attnlab.messages import invocation, shown
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, inspect_run
from attnlab.sweeps.cells import plan_cells
from attnlab.sweeps.grid import Cell, Grid, expand
from attnlab.sweeps.record import PlannedRow, record_sweep

if TYPE_CHECKING:
    from attnlab.sweeps.adaptive import AdaptiveSweep

log = logging.getLogger("attnlab")
PLANNED = {
    "new": "new",
    "damaged": "new",
    "unfinished": "to be resumed",
    "finished": "finished",
    "diverged": "diverged",
}

Launch = Callable[[Work], dict[str, str]]  # runs the jobs that are not done; returns each failure's cause by id


def run_sweep(
    composer: Composer,
    arguments: list[str],
    launch: Launch,
    remote_device: str | None = None,
    warm_up: Callable[[Job], object] | None = None,
) -> None:
    """`warm_up` lets the launcher get ready for jobs like the given ones, while the sweep is still being planned."""
    grid, planner = expand(composer, arguments), Planner(composer.flags, remote_device)
    deadline = time.time() + 60 * grid.options.minutes if grid.options.minutes else None
    cells, refused = plan_cells(grid, composer, planner)
    published = _published(grid, composer, [job for _, job in cells])
    if grid.is_adaptive:
        if warm_up and not any(job.is_done or job.config.dry_run for _, job in cells):
            warm_up(cells[0][1])
        from attnlab.sweeps.adaptive import AdaptiveSweep  # here, so that a plain sweep does not wait for SciPy

        failures = _run_adaptive(AdaptiveSweep(grid, cells, composer, planner, published), launch, deadline)
    else:
        failures = _run_plain(grid, cells, composer.flags, published, launch, deadline)
    problems = [f"runs not finished: {failures}"] * bool(failures) + [f"cells that cannot run: {refused}"] * bool(
        refused
    )
    if problems:
        raise UserError(f"The sweep is incomplete ({'; '.join(problems)}). See above.")


def _run_plain(
    grid: Grid, cells: list[tuple[Cell, Job]], flags: list[str], published: Any, launch: Launch, deadline: float | None
) -> int:
    """Returns the number of runs that failed."""
    distinct: dict[Path, Job] = {}
    for _, job in cells:
        distinct.setdefault(job.folder, job)
    jobs = list(distinct.values())
    equal = f" ({len(cells)} cells; those with the same config share one run)" if len(jobs) < len(cells) else ""
    log.info(f"Runs: {len(jobs)}{equal}. {_counted(list(map(_state, jobs)))}.")
    if len({job.training or job.folder for job in jobs}) < len(jobs):
        log.info("Runs that differ only in their decoding settings share one training.")
    if jobs[0].config.dry_run:
        _list(jobs)
        return 0
    cleared = {job.folder: clear_the_way(job) for job in jobs}
    rows: dict[str, PlannedRow] = {}
    for cell, job in cells:
        row = rows.setdefault(
            repr([cell[key] for key in grid.swept]), PlannedRow({key: cell[key] for key in grid.swept})
        )
        row.jobs[job.config.seed] = cleared[job.folder]
    jobs = list(cleared.values())
    folder = record_sweep(jobs[0].folder.parent.parent, grid, list(rows.values()), flags, published)
    return _summarise(jobs, launch(Work(jobs, deadline=deadline)), deadline, folder)


def _run_adaptive(sweep: "AdaptiveSweep", launch: Launch, deadline: float | None) -> int:
    from attnlab.analysis.page.terminal import print_answer

    first, ahead, done = sweep.next_jobs([], {}), sweep.outlook(), len(sweep.ended)
    fewest, most = done + ahead.fewest, done + ahead.most
    log.info(f"Runs: {fewest if fewest == most else f'at least {fewest} and at most {most}'}. {done} finished so far.")
    if sweep.folder is None:
        _list(list(sweep.jobs.values()))
        return 0
    causes = launch(Work(first, sweep.widest, sweep.next_jobs, sweep.outlook, deadline)) if first else {}
    print_answer(sweep.folder)
    return _summarise(list(sweep.jobs.values()), causes, deadline, sweep.folder)


def _state(job: Job) -> str:
    return "new" if job.config.force else PLANNED[job.state]


def _list(jobs: list[Job]) -> None:
    print(*(f"{_state(job):14} {job.name}  {job.folder.name}" for job in jobs), sep="\n")


def _published(grid: Grid, composer: Composer, jobs: list[Job]) -> Any:
    """A study's published figures belong to its own corpus, languages, classes and split."""
    if grid.study.published is None:
        return None
    own = composer.files([f"study={written(grid.study_name)}"])["data"]
    keys = ("name", "source", "target", "classes", "split")
    is_own = all(show(getattr(job.config.data, key)) == show(own.get(key)) for job in jobs for key in keys)
    return grid.study.published if is_own else None


def _summarise(jobs: list[Job], causes: dict[str, str], deadline: float | None, folder: Path) -> int:
    is_late, statuses = deadline is not None and time.time() > deadline, []
    for job in jobs:
        state, record = (job.state, None) if job.is_done else inspect_run(job.folder)
        if state not in DONE:
            state = "left for later" if is_late and job.folder.name not in causes else "failed"
        if state == "failed":
            cause = causes.get(job.folder.name) or (record or {}).get("error") or "It did not finish."
            where = f"\n  Log: {shown(job.folder / 'train.log')}" if (job.folder / "train.log").exists() else ""
            print(f"Failed: {job.name}\n  {cause}{where}")
        statuses.append(state)
    if "left for later" in statuses:
        print("The time limit sweep.minutes was reached. Repeat the command to continue.")
    log.info(f"The sweep is named {folder.name}.", extra={"sweep": folder})
    output_dir = jobs[0].config.output_dir
    folders = [] if Path(output_dir) == Path("outputs") else [output_dir]
    print(f"{_counted(statuses)}. For tables and plots: {command_line(invocation('aggregate'), folders)}")
    return statuses.count("failed")


def _counted(words: list[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())
