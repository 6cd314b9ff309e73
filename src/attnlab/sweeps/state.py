"""A sweep under way: the job for each run that it needs, and the runs that have ended."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from attnlab.job.job import Job, clear_the_way
from attnlab.job.plan import Planner
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, inspect_run
from attnlab.runs.stored_run import StoredRun, parse_run
from attnlab.sweeps.cells import cell_name
from attnlab.sweeps.grid import MOST_CELLS, Cell, Grid
from attnlab.sweeps.next_runs import next_runs
from attnlab.sweeps.plan import PlannedRow, Request, SweepPlan
from attnlab.sweeps.rows import compose_row


class SweepState:
    def __init__(
        self, grid: Grid, plan: SweepPlan, cells: list[tuple[Cell, Job]], composer: Composer, planner: Planner
    ) -> None:
        self.grid = grid
        self.plan = plan
        self.composer = composer
        self.planner = planner
        self.needs = next_runs(plan, {})
        self.jobs: dict[Request, Job] = {}
        self.ended: dict[Path, StoredRun | None] = {}  # None for a job that left no record that can be read
        self._planned = {repr(cell): job for cell, job in cells}
        self._by_folder: dict[Path, Job] = {}  # requests with equal settings share one job

    @property
    def distinct_jobs(self) -> list[Job]:
        return list(self._by_folder.values())

    def advance(self, ended: list[Job], failures: dict[str, str]) -> list[Job]:
        """Takes note of the jobs that have ended, and returns those that are newly needed and are not done."""
        for job in ended:
            self._read(job, has_failed=job.folder.name in failures)
        known = len(self._by_folder)
        while True:  # a run that an earlier command has made gives its score at once, and that may call for more
            runs = {request: self.ended.get(job.folder) for request, job in self.jobs.items()}
            self.needs = next_runs(self.plan, {request: run for request, run in runs.items() if run})
            new = [request for request in self.needs.requests if request not in self.jobs]
            if not new:
                return [job for job in self.distinct_jobs[known:] if not job.is_done]
            for request in sorted(new, key=self._rank):
                self.jobs[request] = self._job(request)

    def planned_job(self, row: PlannedRow, more: Cell) -> Job:
        """The row's job with some more keys."""
        job = self._planned.get(repr(row.values | more))
        return job or self.planner.plan(compose_row(self.composer, self.grid, row, more))

    def _job(self, request: Request) -> Job:
        row = request.row
        tuned = {} if request.tuned_value is None else {str(self.plan.tuned_key): request.tuned_value}
        job = self.planned_job(row, tuned | {"seed": request.seed})
        if job.folder in self._by_folder:
            return self._by_folder[job.folder]

        ending = "(tuning)" if request.is_trial else f"seed={request.seed}"
        name = f"{cell_name(row.labels | tuned, (*row.labels, *tuned))} {ending}".strip()
        ready = replace(job, name=name, rank=self._rank(request))
        if not job.config.dry_run:
            ready = clear_the_way(ready)
        if ready.is_done:
            self._read(ready, has_failed=False)
        self._by_folder[job.folder] = ready
        return ready

    def _rank(self, request: Request) -> int:
        """Lower rungs come first. Then tuning, because seeds wait for it. Then seed by seed, so that a stop halfway
        has every row."""
        first = request.row.rung * 2 * MOST_CELLS  # no rung has so many seeds
        if request.is_trial:
            return first - 1
        seeds = self.plan.auto_seeds or request.row.seeds
        return first + (seeds.index(request.seed) if request.seed in seeds else len(seeds))  # fresh seeds come last

    def _read(self, job: Job, has_failed: bool) -> None:
        state, record = inspect_run(job.folder)
        if state not in DONE and not has_failed:  # it was left for later
            return
        run = None
        if record:
            with suppress(KeyError, TypeError, ValueError):  # the table reports a record with a wrong field
                run = parse_run(record if state in DONE else record | {"status": "failed"}, job.folder)
        if run and self.plan.metric:
            add_own_metrics([run], only=self.plan.metric)
        self.ended[job.folder] = run
