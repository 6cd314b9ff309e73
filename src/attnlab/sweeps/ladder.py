"""`sweep.ladder`: each row on each rung, with the keys that give it that rung's budget."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from attnlab.config.budget import LADDER_DIVISORS, keys_of_size, steps_for
from attnlab.config.compose import Composed
from attnlab.config.overlays import BATCHES, LENGTHS, RIVALS
from attnlab.errors import UserError, suggest
from attnlab.job.isolation import count_steps, worker_for
from attnlab.job.job import Job
from attnlab.job.plan import Planner
from attnlab.runs.stored_sweep import Ladder
from attnlab.sweeps.cells import cell_name
from attnlab.sweeps.grid import Grid, takes_effect
from attnlab.sweeps.plan import PlannedRow, baseline_of

STEPS, SIZE, TOKENS, WARMUP = "train.max_steps", "model.size", "train.tokens_per_parameter", "optimizer.warmup"
WITH_DEFAULT_RUNGS = (*LENGTHS, SIZE)
BUDGETS = (*WITH_DEFAULT_RUNGS, *BATCHES, "model.layers", "model.d_model", "data.limit_train")
FEWEST_RUNGS = 3


def ladder_of(grid: Grid) -> Ladder | None:
    """Refuses a key that cannot be a ladder in this sweep."""
    key = grid.options.ladder
    if key is None:
        return None
    if key not in BUDGETS:
        raise UserError(f"sweep.ladder={key} is not a key that sets the budget. {suggest(key, BUDGETS)}")
    set_by_ladder = [key, *RIVALS.get(key, ()), *(keys_of_size(1) if key == SIZE else ())]
    if grid.options.tune in set_by_ladder:
        raise UserError(
            f"sweep.tune={grid.options.tune} would change the budget, which sweep.ladder={key} sets. "
            "Tune another key, such as optimizer.lr."
        )
    rival = next((other for other in RIVALS.get(key, ()) if other in grid.swept), None)
    if rival:
        raise UserError(
            f"{rival} is swept, but it would replace the ladder's key {key}. "
            f"To use its values as the rungs, write sweep.ladder={rival}."
        )
    if key in grid.swept:
        values = grid.values[key]
        if len(values) < FEWEST_RUNGS or not all(type(value) in (int, float) and value > 0 for value in values):
            raise UserError(f"A ladder needs at least three rungs. Give {key} three or more positive numbers.")
        return Ladder(key, is_swept=True)
    if key not in WITH_DEFAULT_RUNGS:
        raise UserError(f"sweep.ladder={key} has no default rungs. Give {key} three or more values.")
    return Ladder(STEPS if key == "train.epochs" else key, is_swept=False)  # a sixteenth of the epochs is not whole


class Rungs:
    """Turns the rows of a plain sweep into those of a ladder."""

    def __init__(
        self, grid: Grid, ladder: Ladder, compose: Callable[[PlannedRow, dict[str, Any]], Composed], planner: Planner
    ) -> None:
        self.grid = grid
        self.ladder = ladder
        self.composed = cache(lambda row: compose(row, {"seed": 0}))  # the rungs must not depend on the seeds
        self.job = cache(lambda row: planner.plan(self.composed(row)))
        self.steps = cache(self._steps)

    def of(self, plain: list[PlannedRow], compared: dict[str, Any]) -> dict[PlannedRow, Job]:
        """The lowest rung comes first."""
        if self.ladder.is_swept:
            rows = self._reading_alike(self._numbered(plain), compared)
        elif self.ladder.key == STEPS:
            rows = self._with_lower_rungs(self._reading_alike(plain, compared), compared)
        else:
            rows = self._reading_alike(self._with_lower_rungs(plain, compared), compared)
        rows = [self._warmed_up(row) if row.rung else row for row in rows]
        return {row: self.job(row) for row in sorted(rows, key=lambda row: row.rung)}

    def _numbered(self, rows: list[PlannedRow]) -> list[PlannedRow]:
        key = self.ladder.key
        from_the_top = sorted(self.grid.values[key], reverse=True)
        for row in rows:
            self._check_effect(row, key)
        return [replace(row, rung=-from_the_top.index(row.labels[key])) for row in rows]

    def _with_lower_rungs(self, plain: list[PlannedRow], compared: dict[str, Any]) -> list[PlannedRow]:
        """Each row has shares of its own budget. A rung is named after the baseline's."""
        key = self.ladder.key
        rows = []
        for row in plain:
            baseline = baseline_of(row, plain, compared) or row
            for rung, value, label in zip((-2, -1, 0), self._default(row), self._default(baseline), strict=True):
                on_rung = replace(row, labels=row.labels | {key: label}, rung=rung)
                rows.append(self._given(on_rung, key, value) if rung else on_rung)
        return rows

    def _default(self, row: PlannedRow) -> list[float]:
        key = self.ladder.key
        top = self.steps(row) if key == STEPS else self.composed(row).values[key]
        if top is None:
            raise UserError(f"sweep.ladder={key} needs the value for its top rung. Add it, as in {key}=4.")
        if key == SIZE:
            values = [top // 2, 3 * top // 4, top]
        elif key == STEPS:
            values = [*(top // divisor for divisor in LADDER_DIVISORS), top]
        else:
            values = [*(top / divisor for divisor in LADDER_DIVISORS), top]
        if not 0 < values[0] < values[1]:
            least = FEWEST_RUNGS if key == SIZE else LADDER_DIVISORS[0]
            raise UserError(f"{key}={top} leaves no room for two lower rungs. Set it to {least} or more.")
        return values

    def _reading_alike(self, rows: list[PlannedRow], compared: dict[str, Any]) -> list[PlannedRow]:
        """With train.tokens_per_parameter, a larger row would otherwise also read more text than its baseline."""
        alike = []
        for row in rows:
            own, baseline = self.composed(row), self.composed(baseline_of(row, rows, compared) or row)
            steps = own.config.train.max_steps
            if own.values[TOKENS] is not None:
                steps = steps_for(replace(own.config, model=baseline.config.model), own.values[TOKENS])
            alike.append(row if steps == own.config.train.max_steps else self._given(row, STEPS, steps))
        return alike

    def _warmed_up(self, row: PlannedRow) -> PlannedRow:
        longest = self.steps(row) // 4
        if self.composed(row).config.optimizer.warmup <= longest:
            return row
        shorter = _with_key(row, WARMUP, longest)
        return shorter if takes_effect(self.composed(shorter), WARMUP) else row  # a variant keeps its own

    def _given(self, row: PlannedRow, key: str, value: Any) -> PlannedRow:
        row = _with_key(row, key, value)
        self._check_effect(row, key)
        return row

    def _check_effect(self, row: PlannedRow, key: str) -> None:
        asked = self.composed(row).asked
        reason = next((reason for name, reason in asked.items() if name.partition("=")[0] == key), None)
        if reason:
            raise UserError(
                f"The ladder cannot set {key} for {cell_name(row.labels, self.grid.swept)}, because {reason}. "
                "Leave that row out, or choose another key for sweep.ladder."
            )

    def _steps(self, row: PlannedRow) -> int:
        train = self.composed(row).config.train
        if train.epochs is None:
            return train.max_steps or 0
        job = self.job(row)
        with worker_for(job) as worker:
            return int(worker.call(count_steps, job.config, job.corpus))


def _with_key(row: PlannedRow, key: str, value: Any) -> PlannedRow:
    def updated(values: dict[str, Any]) -> dict[str, Any]:
        return {name: kept for name, kept in values.items() if name not in RIVALS.get(key, ())} | {key: value}

    return replace(row, values=updated(row.values), given=updated(row.given))
