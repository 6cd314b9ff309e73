"""A sweep that chooses its runs as it goes: it matches each row's size, tunes it, and adds seeds until it is settled.

Every choice is read from the table that the aggregator would make of the runs so far. Nothing else is remembered, so a
repeated command takes the same path.
"""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.discover import sweep_tables
from attnlab.analysis.records.collect import Collection
from attnlab.config.compose import Composed
from attnlab.errors import UserError
from attnlab.job.job import Job, clear_the_way
from attnlab.job.plan import Planner
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.composer import Composer
from attnlab.runs.folder import DONE, inspect_run
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.runs.stored_run import StoredRun, parse_run
from attnlab.runs.stored_sweep import parse_sweep
from attnlab.sweeps.cells import cell_name, compose_cell
from attnlab.sweeps.grid import Cell, Grid
from attnlab.sweeps.matching import match
from attnlab.sweeps.outlook import Outlook, outlook
from attnlab.sweeps.record import PlannedRow, record_sweep, sweep_record
from attnlab.sweeps.tuning import check_tuned_key, plan_trials
from attnlab.verdicts.rounds import round_ends
from attnlab.verdicts.tuning import TUNING_SEED

log = logging.getLogger("attnlab")


class AdaptiveSweep:
    def __init__(
        self, grid: Grid, cells: list[tuple[Cell, Job]], composer: Composer, planner: Planner, published: Any
    ) -> None:
        self.composer, self.planner, self.published = composer, planner, published
        first = [(cell, job) for cell, job in cells if cell["seed"] == cells[0][0]["seed"]]
        self.rows = [PlannedRow({key: cell[key] for key in grid.swept}) for cell, _ in first]
        self.cells = {row: dict(cell) for row, (cell, _) in zip(self.rows, first, strict=True)}
        self.typical = {row: job for row, (_, job) in zip(self.rows, first, strict=True)}  # before any adjustment
        self.grid = replace(grid, compared=self._compared(grid))
        self.outputs, self.is_dry = first[0][1].folder.parent.parent, first[0][1].config.dry_run
        self.jobs: dict[Path, Job] = {}  # all that were asked for, by folder
        self.ended: dict[str, StoredRun] = {}  # by id
        self.tables: list[ComparedRows] = []
        self.folder: Path | None = None  # of the sweep's record
        self._given: set[Path] = set()

        self._check()
        if grid.options.match:
            self._match_rows(grid.options.match)
        if grid.options.tune:
            self._plan_tuning(grid.options.tune)

    @property
    def widest(self) -> list[Job]:
        """Jobs like those of the first round. They fix the number of workers, and so each run's threads."""
        seeds = ENOUGH_SEEDS if self.grid.is_auto else len(self.grid.values["seed"])
        return list(self.typical.values()) * max(seeds, 2 if self.grid.options.tune else 1)  # tuning starts with two

    def next_jobs(self, ended: list[Job], failures: dict[str, str]) -> list[Job]:
        """The jobs that are now sure to be needed, each only once. `failures` has this command's, by run id."""
        for job in ended:
            self._read(job, has_failed=job.folder.name in failures)
        while self._ask_for_more():
            pass
        if not self.is_dry:
            self.folder = record_sweep(self.outputs, self.grid, self.rows, self.composer.flags, self.published)
        new = [job for folder, job in self.jobs.items() if folder not in self._given and not job.is_done]
        self._given.update(job.folder for job in new)
        return new

    def outlook(self) -> Outlook:
        return outlook(self.tables, self._planned(), set(self.ended), self.grid)

    def _ask_for_more(self) -> bool:
        """Plans what the table needs now. True if that was something, as those runs may have finished already."""
        sweep = parse_sweep(sweep_record({}, "", self.grid, self.rows, [], None))
        self.tables = sweep_tables(sweep, Collection(self.ended, [sweep], tuning=self.ended))
        wanted: list[tuple[int, PlannedRow, float | None]] = []
        for row, planned in self._planned().items():
            self._check_trials(row)
            if row.search:
                wanted += [
                    (TUNING_SEED, planned, value) for value in row.search.tried if value not in planned.trial_jobs
                ]
            if not row.search or row.search.value is not None:
                seeds = row.judgement.seeds if self.grid.is_auto else self.grid.values["seed"]
                value = row.search.value if row.search else None
                wanted += [(seed, planned, value) for seed in seeds if seed not in planned.jobs]
        for seed, planned, value in sorted(wanted, key=lambda each: _rank(each[0])):
            job = self._job(planned, seed, value)
            if seed == TUNING_SEED and value is not None:
                planned.trial_jobs[value] = job
            else:
                planned.jobs[seed] = job
        return bool(wanted)

    def _planned(self) -> dict[Row, PlannedRow]:
        by_name = {cell_name(row.labels, self.grid.swept): row for row in self.rows}
        return {row: by_name[cell_name(row.labels, self.grid.swept)] for table in self.tables for row in table.rows}

    def _job(self, row: PlannedRow, seed: int, value: float | None) -> Job:
        tuned = {} if value is None else {str(self.grid.options.tune): value}
        job = self.planner.plan(self._compose(row, tuned | {"seed": seed}))
        if job.folder not in self.jobs:
            name = cell_name(row.labels | tuned | {"seed": seed}, (*self.grid.swept, *tuned, "seed"))
            job = replace(
                job, name=name.replace(f"seed={TUNING_SEED}", "(tuning)") if tuned else name, rank=_rank(seed)
            )
            job = job if self.is_dry else clear_the_way(job)
            if job.is_done:
                self._read(job, has_failed=False)
        return self.jobs.setdefault(job.folder, job)

    def _read(self, job: Job, has_failed: bool) -> None:
        state, record = inspect_run(job.folder)
        if record and (state in DONE or has_failed):
            run = parse_run(record if state in DONE else record | {"status": "failed"}, job.folder)
            add_own_metrics([run], only=self.grid.study.metric or "")
            self.ended[job.folder.name] = run

    def _compose(self, row: PlannedRow, more: dict[str, Any]) -> Composed:
        cell = {key: value for key, value in self.cells[row].items() if key != "seed"}
        return compose_cell(self.composer, self.grid, cell | {"seed": self.cells[row]["seed"]} | more)

    def _compared(self, grid: Grid) -> dict[str, Any]:
        """The axis that is compared, with the baseline's value. It must be known before any run has a score."""
        values = {key: [row.labels[key] for row in self.rows] for key in grid.swept}
        varying = [key for key, each in values.items() if any(value != each[0] for value in each)]

        def changes_the_test(key: str) -> bool:
            """Whether no two of its values share a task and a test set, as with corpora."""
            seen: dict[Any, set[str]] = {}
            for row, job in self.typical.items():
                seen.setdefault((job.config.task, job.corpus.fingerprints["test"]), set()).add(
                    cell_name(row.labels, (key,))
                )
            return all(len(each) == 1 for each in seen.values())

        varying = sorted((key for key in varying if not changes_the_test(key)), key=lambda key: key != "variant")
        declared = [
            {key: grid.baseline[key]} for key in varying if key in grid.baseline and grid.baseline[key] in values[key]
        ]
        return declared[0] if declared else {key: values[key][0] for key in varying[:1]}

    def _baseline_of(self, row: PlannedRow) -> PlannedRow:
        """A row whose baseline cannot run stands for itself."""
        return next((each for each in self.rows if each.labels == row.labels | self.grid.compared), row)

    def _check(self) -> None:
        grid, options = self.grid, self.grid.options
        compares = any(job.folder != self.typical[self._baseline_of(row)].folder for row, job in self.typical.items())
        if not compares and (grid.is_auto or options.match):
            raise UserError(
                f"{'seed=auto' if grid.is_auto else 'sweep.match'} needs a baseline and at least one different row "
                "with the same test set, and this sweep has no such pair. Give a key several values, as in "
                "model.pe=sin,rope."
            )
        if options.tune and TUNING_SEED in grid.values["seed"]:
            raise UserError(
                f"sweep.tune uses seed {TUNING_SEED} for tuning, so the comparison cannot use that seed too. "
                "Choose other seeds."
            )
        if grid.is_auto and (last := round_ends(options.max_seeds)[-1]) != options.max_seeds:
            ends = ", ".join(map(str, round_ends(100)))
            log.info(
                f"Rounds end at {ends} seeds, so with sweep.max_seeds={options.max_seeds} a row gets at most {last} "
                "seeds."
            )

    def _check_trials(self, row: Row) -> None:
        if len({run.evaluation(row.tuned_by) for run in row.trials.values() if run.status == "finished"}) > 1:
            raise UserError(
                f"sweep.tune={self.grid.options.tune} changes how {row.tuned_by} is measured, so its values cannot be "
                "ranked. Tune another key."
            )

    def _match_rows(self, kind: str) -> None:
        unit = "parameters" if kind == "parameters" else "FLOPs per target"
        for row, job in self.typical.items():
            baseline = self.typical[self._baseline_of(row)]
            row.match = found = match(kind, job, baseline, partial(self._compose, row), self.grid.swept)
            name, sizes = cell_name(row.labels, self.grid.swept), f"{found.size:,} {unit} against {found.target:,}"
            if found.key:
                self.cells[row][found.key] = found.value
                log.info(f"{name} is matched with {found.key}={found.value}: {sizes}.")
            elif not found.is_close:
                log.warning(
                    f"No width brings {name} within 2% of the baseline's size, so its width is not changed: {sizes}."
                )

    def _plan_tuning(self, key: str) -> None:
        check_tuned_key(key, self.widest[0].config, self.grid.swept, bool(self.grid.options.match))
        plans = {row: plan_trials(key, partial(self._compose, row)) for row in self.rows}
        if all(isinstance(plan, str) for plan in plans.values()):
            raise UserError(
                f"sweep.tune={key} cannot tune any row: {plans[self.rows[0]]}. "
                "Tune another key, or change that setting."
            )
        for row, plan in plans.items():
            if isinstance(plan, str):
                log.info(f"{key} is not tuned for {cell_name(row.labels, self.grid.swept)}: {plan}.")
            else:
                row.trials = plan


def _rank(seed: int) -> int:
    """Tuning comes first, because seeds wait for it. Then seed by seed, so that a stop halfway has every row."""
    return -1 if seed == TUNING_SEED else seed
