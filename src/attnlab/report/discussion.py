"""What an experiment's records show beyond its verdicts. templates/discussion.tex puts it into words."""

from dataclasses import dataclass
from functools import cached_property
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
        size, usual = abs(row.difference or 0), row.baseline and row.baseline.summary(f"test_{metric}")
        share = size / abs(usual.mean) if usual and usual.mean and not row.judgement.relative else None
        deviations = size / usual.std if usual and usual.std and not row.judgement.relative else None
        return Effect(row, show_difference(row.judgement, metric)[0], share, deviations)

    def curve(self, row: Row) -> np.ndarray | None:
        """(2, points): the mean validation loss over seeds. None with fewer than two points, or a run without any."""
        seeds = [read_series(run.folder, self.axis, "validation_loss") for run in row.finished]
        mean = np.array(band(seeds)[:2]) if seeds and all(each.size for each in seeds) else None
        return mean if mean is not None and mean.shape[1] > 1 else None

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
                found += [Gap(row, (np.interp(x, *ours) - usual).tolist())] * (len(x) > 1)
        return sorted(found, key=lambda gap: -abs(gap.values[-1]))

    @cached_property
    def courses(self) -> dict[Row, list[Course]]:
        """For the rows whose runs all have two validations or more."""
        every = {row: [_course(run, self.axis) for run in row.finished] for row in self.rows}
        return {row: [each for each in own if each] for row, own in every.items() if all(own)}

    @property
    def falling(self) -> tuple[int, int]:
        """How many runs were best at their last validation, and of how many."""
        by_run = {
            run.id: each for row, own in self.courses.items() for run, each in zip(row.finished, own, strict=True)
        }
        return sum(each.is_falling for each in by_run.values()), len(by_run)

    @cached_property
    def rises(self) -> list[Rise]:
        """The largest first."""
        found = []
        for row, own in self.courses.items():
            lowest, at, last = (fmean(getattr(each, name) for each in own) for name in ("lowest", "lowest_at", "last"))
            if last > lowest * (1 + RISE):
                found.append(Rise(row, lowest, at, last, all(each.training_fell for each in own)))
        return sorted(found, key=lambda rise: rise.lowest - rise.last)

    @property
    def final_losses(self) -> tuple[float, float] | None:
        """The reference's training loss and validation loss at the end."""
        own = self.courses.get(self.reference, []) if self.reference else []
        training = [each.last_training for each in own if each.last_training is not None]
        return (fmean(training), fmean(each.last for each in own)) if own and len(training) == len(own) else None

    @property
    def mixes_kernels(self) -> bool:
        """An edit to the attention's file turns its faster kernel off."""
        return {"fast", "textbook"} <= attention_forms([run for row in self.rows for run in row.finished]).keys()

    def extremes(self, figure: str) -> list[tuple[Row, float]]:
        """The rows with the least and the most of a cost: one if all are equal, and none if it is not known."""
        known = [(row, value) for row in self.rows if (value := self.comparison.figure(row, figure))]
        ends = [choose(known, key=lambda each: each[1]) for choose in (min, max) if known]
        return ends[:1] if ends and ends[0][1] == ends[1][1] else ends


def _course(run: StoredRun, axis: str) -> Course | None:
    x, loss = read_series(run.folder, axis, "validation_loss")
    if len(x) < 2:
        return None
    logged_at, training = read_series(run.folder, axis, "train_loss")

    def training_before(validation: int) -> float | None:
        values = training[(logged_at <= x[validation]) & (logged_at > (x[validation - 1] if validation else 0))]
        return float(values.mean()) if values.size else None

    best = int(loss.argmin())
    then, now = training_before(best), training_before(len(x) - 1)
    fell = then is not None and now is not None and now < then
    return Course(float(loss[best]), float(x[best]), float(loss[-1]), best == len(x) - 1, now, fell)
