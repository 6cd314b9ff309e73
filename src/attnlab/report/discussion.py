"""What an experiment's records show beyond its verdicts. templates/discussion.tex puts it into words."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from statistics import fmean

import numpy as np

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.plots.curve_plots import band, x_axis
from attnlab.analysis.records.history import read_series
from attnlab.analysis.tables.numbers import show_difference
from attnlab.report.listings import attention_forms
from attnlab.runs.stored_run import StoredRun

RISE = 0.01  # a validation loss has risen if it ends this share above its lowest value


@dataclass(frozen=True)
class Effect:
    row: Row
    difference: str
    share: float | None  # of the baseline's score
    deviations: float | None  # in the baseline's standard deviations over seeds


@dataclass(frozen=True)
class Gap:
    """A row's mean validation loss less its baseline's, at the baseline's validations."""

    row: Row
    values: list[float]

    @property
    def above(self) -> int:
        return sum(value > 0 for value in self.values)

    @property
    def below(self) -> int:
        return sum(value < 0 for value in self.values)


@dataclass(frozen=True)
class Course:
    """How one run's losses went."""

    lowest: float
    lowest_at: float
    last: float
    is_falling: bool  # the last validation was the best
    last_training: float | None  # the mean logged training loss between the last two validations
    training_fell: bool  # after the lowest validation loss


@dataclass(frozen=True)
class Rise:
    row: Row
    lowest: float
    lowest_at: float
    last: float
    training_fell: bool  # in every run


@dataclass
class Discussion:
    comparison: ComparedRows

    @cached_property
    def rows(self) -> list[Row]:
        """Those whose means are sound: no run diverged or saw the future."""
        return [row for row in self.comparison.rows if row.finished and row.can_win]

    @cached_property
    def reference(self) -> Row | None:
        """The first baseline, or else the first row."""
        return min(self.rows, key=lambda row: row.verdict != "baseline", default=None)

    @cached_property
    def axis(self) -> str:
        return x_axis(self.rows)

    def judged(self, *verdicts: str) -> list[Row]:
        return [row for row in self.comparison.rows if row.verdict in verdicts]

    def largest(self, verdict: str) -> Effect | None:
        rows = [row for row in self.judged(verdict) if row.difference and row.baseline]
        if not rows:
            return None
        row = max(rows, key=lambda row: abs(row.judgement.shown.value) if row.judgement.shown else 0)
        metric = self.comparison.metric
        shown = show_difference(row.judgement, metric)[0]
        usual = row.baseline.summary(f"test_{metric}") if row.baseline else None
        if not usual or row.judgement.relative:  # the difference is a share already
            return Effect(row, shown, None, None)
        size = abs(row.difference or 0)
        share = size / abs(usual.mean) if usual.mean else None
        deviations = size / usual.std if usual.std else None
        return Effect(row, shown, share, deviations)

    def curve(self, row: Row) -> np.ndarray | None:
        """(2, points): the mean validation loss over seeds. None with fewer than two points, or a run without any."""
        seeds = [read_series(run.folder, self.axis, "validation_loss") for run in row.finished]
        if not seeds or not all(series.size for series in seeds):
            return None
        mean = np.array(band(seeds)[:2])
        return mean if mean.shape[1] > 1 else None

    @cached_property
    def gaps(self) -> list[Gap]:
        """The widest at the end comes first. Losses under different vocabularies do not compare, and are left out."""
        found = []
        for row in self.rows:
            baseline = row.baseline
            if baseline is None or baseline not in self.rows or row.ids & baseline.ids:
                continue
            ours, theirs = self.curve(row), self.curve(baseline)
            alike = row.finished[0].evaluation("loss") == baseline.finished[0].evaluation("loss")
            if alike and ours is not None and theirs is not None:
                x, usual = theirs[:, (theirs[0] >= ours[0, 0]) & (theirs[0] <= ours[0, -1])]
                if len(x) > 1:
                    found.append(Gap(row, (np.interp(x, *ours) - usual).tolist()))
        return sorted(found, key=lambda gap: -abs(gap.values[-1]))

    @cached_property
    def courses(self) -> dict[Row, list[Course]]:
        """For the rows whose runs all have two validations or more."""
        every = {row: [_course(run, self.axis) for run in row.finished] for row in self.rows}
        return {row: list(filter(None, own)) for row, own in every.items() if all(own)}

    @property
    def falling(self) -> tuple[int, int]:
        """How many runs were best at their last validation, and of how many."""
        by_run = {
            run.id: course for row, own in self.courses.items() for run, course in zip(row.finished, own, strict=True)
        }
        return sum(course.is_falling for course in by_run.values()), len(by_run)

    @cached_property
    def rises(self) -> list[Rise]:
        """The largest first."""
        found = []
        for row, own in self.courses.items():
            lowest = fmean(course.lowest for course in own)
            at = fmean(course.lowest_at for course in own)
            last = fmean(course.last for course in own)
            if last > lowest * (1 + RISE):
                found.append(Rise(row, lowest, at, last, all(course.training_fell for course in own)))
        return sorted(found, key=lambda rise: rise.lowest - rise.last)

    @property
    def final_losses(self) -> tuple[float, float] | None:
        """The reference's training loss and validation loss at the end."""
        own = self.courses.get(self.reference, []) if self.reference else []
        training = [course.last_training for course in own if course.last_training is not None]
        return (fmean(training), fmean(course.last for course in own)) if own and len(training) == len(own) else None

    @property
    def mixes_kernels(self) -> bool:
        """An edit to the attention's file turns its faster kernel off."""
        return {"fast", "textbook"} <= attention_forms([run for row in self.rows for run in row.finished]).keys()

    def extremes(self, figure: str) -> list[tuple[Row, float]]:
        """The rows with the least and the most of a cost: one if all are equal, and none if it is not known."""
        costs = {row: self.comparison.figure(row, figure) for row in self.rows}
        known = [(row, cost) for row, cost in costs.items() if cost]
        if not known:
            return []
        least = min(known, key=itemgetter(1))
        most = max(known, key=itemgetter(1))
        return [least] if least[1] == most[1] else [least, most]


def _course(run: StoredRun, axis: str) -> Course | None:
    x, loss = read_series(run.folder, axis, "validation_loss")
    if len(x) < 2:
        return None
    logged_at, training = read_series(run.folder, axis, "train_loss")

    def training_before(validation: int) -> float | None:
        start = x[validation - 1] if validation else 0
        values = training[(start < logged_at) & (logged_at <= x[validation])]
        return float(values.mean()) if values.size else None

    best = int(loss.argmin())
    then, now = training_before(best), training_before(len(x) - 1)
    fell = then is not None and now is not None and now < then
    return Course(float(loss[best]), float(x[best]), float(loss[-1]), best == len(x) - 1, now, fell)
