"""What is fixed about a sweep before any run has a score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from attnlab.runs.attempts import Attempt
from attnlab.runs.stored_sweep import Ladder, Match, Trials


@dataclass(frozen=True, eq=False)
class PlannedRow:
    """One value of each swept key. Its runs differ only in their seed, and in the tuned key."""

    labels: dict[str, Any]  # the swept keys
    values: dict[str, Any]  # all keys that its runs are given, also one that sweep.match has set
    seeds: tuple[int, ...]  # the listed ones; with seed=auto, those of the first round
    metric: str  # its task's headline metric
    trials: Trials | None = None  # None if it is not tuned
    match: Match | None = None
    rung: int = 0  # 0 on a ladder's top rung and in other sweeps, and -1 on the rung below
    given: dict[str, Any] = field(default_factory=dict)  # those of the values that a ladder has set


@dataclass(frozen=True)
class SweepPlan:
    rows: tuple[PlannedRow, ...]  # on a ladder, the lowest rung comes first
    compared: dict[str, Any]  # the key whose values are compared, with the baseline's value
    auto_seeds: tuple[int, ...] = ()  # all that seed=auto may use, in their order; empty with listed seeds
    tuned_key: str | None = None
    metric: str | None = None  # the study's, in place of each row's own
    margin: float | None = None
    ladder: Ladder | None = None
    attempts: Mapping[PlannedRow, Attempt] = field(default_factory=dict)  # of the top rung's rows, except baselines
    every_attempt: tuple[Attempt, ...] = ()  # on their baselines, so far
    absent_rows: int = 0  # of the same attempts, which this command leaves out

    def fresh_seeds(self, row: PlannedRow) -> range:
        """Those on which a win must be confirmed. Empty if it need not be."""
        return self.attempts[row].fresh_seeds(len(self.auto_seeds)) if row in self.attempts else range(0)

    def fresh_seeds_of_loss(self, row: PlannedRow) -> range:
        return self.attempts[row].fresh_seeds_of_loss(len(self.auto_seeds)) if row in self.attempts else range(0)

    def line(self, row: PlannedRow) -> list[PlannedRow]:
        """The same variant on each rung, the lowest first."""
        if not self.ladder:
            return [row]
        any_rung = {self.ladder.key: None}
        return [other for other in self.rows if other.labels | any_rung == row.labels | any_rung]

    def baselines(self, rows: list[PlannedRow]) -> Mapping[PlannedRow, PlannedRow | None]:
        """Among these rows. A baseline is its own baseline, and a row whose baseline cannot run has None."""
        return {row: baseline_of(row, rows, self.compared) for row in rows}


@dataclass(frozen=True)
class Request:
    """One run that the sweep needs."""

    row: PlannedRow
    seed: int
    tuned_value: float | None = None
    is_trial: bool = False  # it only chooses the tuned value, and counts in no verdict


def baseline_of(row: PlannedRow, rows: list[PlannedRow], compared: dict[str, Any]) -> PlannedRow | None:
    labels = row.labels | compared
    return next((other for other in rows if other.labels == labels), None)
