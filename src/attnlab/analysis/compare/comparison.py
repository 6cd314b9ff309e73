"""What the aggregator finds: comparisons, each a table with a row for each variant."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from attnlab.analysis.compare.equal_loss import EqualLoss, time_to_equal_loss
from attnlab.config.build import show
from attnlab.runs.attempts import Attempt
from attnlab.runs.stored_run import Labels, StoredRun
from attnlab.runs.stored_sweep import Match, StoredSweep
from attnlab.verdicts.ladder import Climb
from attnlab.verdicts.scales import Scale, scale_of
from attnlab.verdicts.speedup import SpeedUp
from attnlab.verdicts.stats import Summary
from attnlab.verdicts.tuning import Search, Trial
from attnlab.verdicts.verdict import Verdict

TIMES = ("tokens_per_second", "train_seconds")
TO_EQUAL_LOSS = "seconds_to_equal_loss"
UNUSED = "n/a"  # a leaderboard's label for a key that does not apply to the row


@dataclass(frozen=True, eq=False)
class Row:
    """A variant: runs that differ in seed alone."""

    labels: Labels
    runs: list[StoredRun]  # whatever their status; one per seed
    absent: list[str] = field(default_factory=list)  # `not started` or `damaged` for each cell without a run
    name: str = ""  # in sentences and legends
    style: int = 0  # the number of its colour, marker and dashes
    published: dict[str, float] = field(default_factory=dict)  # by figure, such as `test_bleu`

    baseline: "Row | None" = field(default=None, repr=False)
    judgement: Verdict = field(default_factory=Verdict)
    test_set_noise: tuple[float, float] | None = None  # the difference's bootstrap interval, where seeds are too few
    attempt: Attempt | None = None
    auto_sweeps: frozenset[str] = frozenset()  # in a table of single runs: the sweeps with seed=auto that have it
    is_replaced: bool = False  # by another row of its table, whose version of the code was asked for later

    # With sweep.tune and sweep.match
    adjusted: Labels = field(default_factory=dict)  # the values that they chose
    search: Search | None = None
    trials: dict[float, StoredRun] = field(default_factory=dict)  # by the value tried
    repeats: dict[Trial, StoredRun] = field(default_factory=dict)  # with further tuning seeds
    tuned_by: str = ""  # a metric
    match: Match | None = None

    # With sweep.ladder
    rung: int = 0  # 0 on the top rung, and -1 on the rung below
    speedup: SpeedUp | None = None
    time_speedup: SpeedUp | None = None
    climb: Climb | None = None  # on a variant's highest rung

    @property
    def verdict(self) -> str:
        return self.judgement.word

    @property
    def difference(self) -> float | None:
        """Its test score less the baseline's, over the seeds that were compared."""
        return self.judgement.difference.value if self.judgement.difference else None

    @property
    def finished(self) -> list[StoredRun]:
        return [run for run in self.runs if run.status == "finished"]

    @property
    def n(self) -> int:
        return len(self.finished)

    @property
    def sees_future(self) -> bool:
        return any(run.check.get("future") for run in self.runs)

    @property
    def can_win(self) -> bool:
        return not (self.counts["diverged"] or self.sees_future)

    @property
    def counts(self) -> Counter[str]:
        """Runs by status."""
        return Counter([*(run.status for run in self.runs), *self.absent])

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(run.id for run in self.runs)

    def summary(self, figure: str) -> Summary | None:
        """A figure such as `test_bleu` over the finished runs. None unless all have it, so that `n` always holds."""
        found = (run.figures.get(figure) for run in self.finished)
        values = tuple(value for value in found if value is not None)
        return Summary(values) if values and len(values) == self.n else None

    def mean(self, figure: str) -> float | None:
        summary = self.summary(figure)
        return summary.mean if summary else None


@dataclass(frozen=True, eq=False)
class ComparedRows:
    name: str  # its folder under results/; unique
    kind: str  # `sweep`, `singles` (runs launched one by one), `code` (a sweep across code versions), `leaderboard`
    columns: list[str]  # the keys of each row's labels
    rows: list[Row]
    metric: str  # verdicts are on `test_<metric>`, choices on `validation_<metric>`
    sweep: StoredSweep | None = None
    compared: str | None = None  # the column whose values are tested against the baseline's
    baseline_value: Any = None  # in that column
    chosen: str | None = None  # the column whose best value was picked for each variant
    discarded: list[Row] = field(default_factory=list)  # the rows that lost that pick
    usual: Labels = field(default_factory=dict)  # the labels that rows' names leave out
    other_code: list[str] = field(default_factory=list)  # versions left out, as they ran the baseline alone
    edited: list[str] = field(default_factory=list)  # rows whose plugin has earlier versions, which are left out
    max_seeds: int | None = None  # None unless it is judged in rounds
    margin: float | None = None  # None for the metric's own
    is_as_launched: bool = True  # False if its rounds were run for another metric or baseline
    attempts: list[Attempt] = field(default_factory=list)  # all on its baselines, also those of other sweeps
    earlier_versions: int = 0  # of the user's code, which the table does not show
    absent_rows: int = 0  # that came with the same attempts as its rows, and that its sweep leaves out
    histories: list[list[Row]] = field(default_factory=list)  # for each idea that had several attempts, those in order

    @property
    def tuning_runs(self) -> list[StoredRun]:
        runs = [run for row in self.rows for run in (*row.trials.values(), *row.repeats.values())]
        return list({run.id: run for run in runs}.values())

    @property
    def every_run(self) -> list[StoredRun]:
        return self.runs + self.tuning_runs

    @cached_property
    def direction(self) -> str:
        """Whether a `higher` or a `lower` score is better."""
        return next(filter(None, (run.direction(self.metric) for run in self.every_run)), "higher")

    @property
    def scale(self) -> Scale:
        return scale_of(self.metric, self.direction, self.margin)

    @property
    def runs(self) -> list[StoredRun]:
        return list({run.id: run for row in self.rows for run in row.runs}.values())

    @property
    def question(self) -> str:
        return str(self.sweep.record.get("question") or "") if self.sweep and self.kind == "sweep" else ""

    @property
    def ladder(self) -> str | None:
        """The column that tells a ladder's rungs apart."""
        return self.sweep.ladder.key if self.sweep and self.sweep.ladder and self.kind == "sweep" else None

    @property
    def within(self) -> list[str]:
        """The columns in which a row and its baseline agree."""
        return [key for key in self.columns if key not in (self.compared, self.chosen)]

    @property
    def strata(self) -> list[list[Row]]:
        """The rows that share a baseline."""
        strata: dict[tuple[Any, ...], list[Row]] = {}
        within = self.within
        for row in self.rows:
            strata.setdefault(tuple(row.labels[key] for key in within), []).append(row)
        return list(strata.values())

    def evaluation(self, row: Row) -> tuple[Any, ...] | None:
        return row.finished[0].evaluation(self.metric) if row.finished else None

    @property
    def rankings(self) -> list[list[Row]]:
        """The rows with scores, the best on validation first: one list for each way in which they were scored."""
        rankings: dict[Any, list[Row]] = {}
        for row in sorted(self.rows, key=self.standing):
            if row.summary(f"validation_{self.metric}") and row.summary(f"test_{self.metric}"):
                rankings.setdefault(self.evaluation(row), []).append(row)
        return list(rankings.values())

    @property
    def winners(self) -> list[Row]:
        """The best of each ranking. A variant that diverged in a run, sees the future or was replaced cannot win."""
        current = ([row for row in ranking if not row.is_replaced] for ranking in self.rankings)
        return [ranking[0] for ranking in current if ranking and ranking[0].can_win]

    def standing(self, row: Row) -> tuple[bool, bool, float]:
        """Sorts the best on validation first."""
        figure = f"validation_{self.metric}"
        score = row.mean(figure)
        if score is not None and row.baseline and row.judgement.is_paired:
            score -= _luck(row, row.baseline, figure)
        sign = 1 if self.direction == "lower" else -1
        return score is None, not row.can_win, sign * (score or 0.0)

    @cached_property
    def machines(self) -> list[tuple[Any, ...]]:
        """The hardware, device, threads, processes and concurrent jobs of the finished runs, the commonest first."""
        counts = Counter(run.machine for run in self.runs if run.status == "finished")
        return [machine for machine, _ in counts.most_common()]

    @cached_property
    def equal_loss(self) -> EqualLoss | None:
        runs = [run for row in self.rows for run in self._timed(row)]
        return None if self.kind == "leaderboard" or self.ladder else time_to_equal_loss(runs)

    def figure(self, row: Row, name: str) -> float | None:
        """A row's mean."""
        if name == TO_EQUAL_LOSS:
            seconds = [self.equal_loss.seconds[run.id] for run in self._timed(row)] if self.equal_loss else []
            return fmean(seconds) if seconds else None
        return (Row(row.labels, self._timed(row)) if name in TIMES else row).mean(name)

    def _timed(self, row: Row) -> list[StoredRun]:
        """Times count only the runs of the commonest machine, as others would not compare."""
        return [run for run in row.finished if run.machine == self.machines[0]]


def _luck(row: Row, baseline: Row, figure: str) -> float:
    """Rows stop at different seeds. The baseline shows how much this row's seeds add to a score."""
    seeds = {run.seed for run in row.finished}
    shared = Row({}, [run for run in baseline.runs if run.seed in seeds]).mean(figure)
    usual = baseline.mean(figure)
    return 0.0 if shared is None or usual is None else shared - usual


def describe(labels: Labels) -> str:
    """{"model.pe": "sin", "ablation": "no_ffn"} -> "pe=sin, no_ffn" """
    tails = Counter(key.rpartition(".")[2] for key in labels)
    parts = []
    for key, value in labels.items():
        if (key, value) == ("plugin code", ""):
            continue
        tail = key.rpartition(".")[2]
        short = tail if tails[tail] == 1 and tail != "name" else key
        parts.append(show(value) if key in ("variant", "ablation") else f"{short}={show(value)}")
    return ", ".join(parts)
