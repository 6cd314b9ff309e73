"""A sweep's record, checked once, so that later code can trust it."""

from dataclasses import dataclass, field
from typing import Any

from attnlab.runs.attempts import Attempt, parse_attempt
from attnlab.runs.records import ENOUGH_SEEDS, Record
from attnlab.runs.stored_run import Labels, hashable, hashable_values, number

CLOSE = 0.02  # how near to its baseline `sweep.match` brings a row
MATCHED = ("model.d_ff", "model.d_model")  # the keys that it may change, the preferred one first


@dataclass(frozen=True)
class StoredCell:
    labels: Labels
    seed: int
    run: str


@dataclass(frozen=True)
class Trials:
    """The tuning of one row."""

    ladder: list[float]  # the values that may be tried
    start: float
    runs: dict[float, str]  # a run's id for each value that was asked for
    has_further_seeds: bool = False  # whether they decide a doubtful choice. A format 1 record may lack them
    repeats: dict[tuple[float, int], str] = field(default_factory=dict)  # their runs' ids, by value and seed
    is_downward: bool = False  # above a ladder's lowest rung, since the best rate falls as the budget grows


@dataclass(frozen=True)
class Match:
    """The size of one row beside its baseline's, in parameters or FLOPs."""

    key: str | None  # None if the row was left as it is
    value: int | None
    size: int
    target: int

    @property
    def is_close(self) -> bool:
        return abs(self.size - self.target) <= CLOSE * self.target


@dataclass(frozen=True)
class Ladder:
    key: str  # the label that tells the rungs apart
    is_swept: bool  # False if attnlab chose the rungs, so that the sweep's command does not list them


@dataclass(frozen=True)
class SweepRow:
    """What the latest command that had this row asked for."""

    labels: Labels
    runs: list[str]
    trials: Trials | None
    match: Match | None
    rung: int = 0  # 0 on a ladder's top rung and in other sweeps, and -1 on the rung below
    given: Labels = field(default_factory=dict)  # the keys that the ladder has set
    attempt: Attempt | None = None


@dataclass
class StoredSweep:
    name: str
    axes: dict[str, list[Any]]
    cells: list[StoredCell]
    seeds: list[int]
    first_seeds: list[int]
    overrides: list[str]
    baseline: Labels
    published: list[tuple[Labels, dict[str, float | None]]]
    record: Record  # all of sweep.json
    rows: list[SweepRow]
    tuning_runs: list[str]  # of every version
    tune: str | None
    match: str | None
    max_seeds: int | None  # None unless seed=auto
    margin: float | None  # None for the metric's own
    hides_seeds: bool = False  # because of --where
    ladder: Ladder | None = None
    attempts: list[Attempt] = field(default_factory=list)  # all on its baselines, up to its latest command
    earlier_rows: list[list[SweepRow]] = field(default_factory=list)  # those of each earlier attempt

    @property
    def keeps_attempts(self) -> bool:
        """A format 1 record may lack them."""
        return "attempts" in self.record

    @property
    def short_name(self) -> str:
        """Equal in all copies of a sweep, whatever their folders are called."""
        return str(self.record.get("short_name") or self.name)

    @property
    def is_adaptive(self) -> bool:
        return bool(self.tune or self.match or self.max_seeds or self.ladder)

    @property
    def swept(self) -> dict[str, list[Any]]:
        """The axes that its command sweeps."""
        chosen = self.ladder.key if self.ladder and not self.ladder.is_swept else None
        return {key: values for key, values in self.axes.items() if key != chosen}

    @property
    def hidden_rows(self) -> int:
        """The number that --where has left out."""
        return max(0, len(self.record.get("rows", [])) - len(self.rows))

    def hidden_on(self, rung: int) -> int:
        recorded = sum(row.get("rung", 0) == rung for row in self.record.get("rows", []))
        return max(0, recorded - sum(row.rung == rung for row in self.rows))

    @property
    def pools_code(self) -> bool:
        return self.record.get("stale") == "keep"


def parse_sweep(record: Record) -> StoredSweep:
    axes = {key: [hashable(value) for value in values] for key, values in record["axes"].items()}
    auto = record.get("auto") or {}
    ladder = record.get("ladder")
    if ladder and ladder["key"] not in axes:
        raise ValueError("the ladder's key is not an axis")
    return StoredSweep(
        name=str(record["name"]),
        axes=axes,
        cells=[
            StoredCell({key: hashable(cell["labels"][key]) for key in axes}, int(cell["seed"]), str(cell["run"]))
            for cell in record["cells"]
        ],
        seeds=[int(seed) for seed in record["seeds"]],
        first_seeds=[int(seed) for seed in record["first_seeds"] or record["seeds"]],
        overrides=[str(argument) for argument in record["overrides"]],
        baseline=hashable_values(record.get("baseline") or {}),
        published=[
            (hashable_values(row["labels"]), {name: number(value) for name, value in row["figures"].items()})
            for row in (record.get("published") or {"rows": []})["rows"]
        ],
        record=record,
        rows=[_sweep_row(row, list(axes)) for row in record.get("rows", [])],
        tuning_runs=[str(id) for id in record.get("tuning_runs", [])],
        tune=record.get("tune") and str(record["tune"]),
        match=record.get("match") and str(record["match"]),
        max_seeds=max(int(auto["max_seeds"]), ENOUGH_SEEDS) if auto else None,
        margin=number(auto.get("margin")),
        ladder=Ladder(ladder["key"], bool(ladder["is_swept"])) if ladder else None,
        attempts=[parse_attempt(attempt) for attempt in record.get("attempts", [])],
        earlier_rows=[[_sweep_row(row, list(axes)) for row in rows] for rows in record.get("earlier_rows", [])],
    )


def _sweep_row(row: Record, axes: list[str]) -> SweepRow:
    trials = match = None
    tuning, sized = row.get("tuning"), row.get("match")
    if tuning:
        runs = {trial["value"]: str(trial["run"]) for trial in tuning["trials"]}
        repeats = {(trial["value"], int(trial["seed"])): str(trial["run"]) for trial in tuning.get("repeats", [])}
        is_downward = bool(tuning.get("downward"))
        trials = Trials(sorted(tuning["ladder"]), tuning["start"], runs, "repeats" in tuning, repeats, is_downward)
        if trials.start not in trials.ladder or trials.ladder[0] <= 0:
            raise ValueError("tuning starts outside its ladder")
    if sized:
        match = Match(sized["key"], sized["value"], int(sized["size"]), max(1, int(sized["target"])))
    labels = {key: hashable(row["labels"][key]) for key in axes}
    given = hashable_values(row.get("given") or {})
    attempt = parse_attempt(row["attempt"]) if row.get("attempt") else None
    return SweepRow(labels, list(map(str, row["runs"])), trials, match, int(row.get("rung", 0)), given, attempt)
