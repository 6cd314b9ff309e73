"""How long a run or a sweep will still take. Each estimate is None until what was measured can carry it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from statistics import fmean

from attnlab.config.size import estimate_parameters
from attnlab.files import digest
from attnlab.job.job import Job
from attnlab.job.status import Status

WARM_UP_SECONDS, WARM_UP_STEPS = 2, 5  # the first steps are slow: they allocate memory, and plan or compile kernels
LONG_SECONDS = 600  # beside so much training, the start and the final scoring can be ignored
# Keys that change a run's time little, or only through the number of parameters, and the exceptions among them.
SIMILAR = ("model.", "optimizer.", "train.label_smoothing")
DIFFERENT = ("model.architecture", "model.attention", "model.kernels", "model.sublayers", "optimizer.name")


def workload(job: Job) -> str:
    """Equal for jobs that should take about equally long."""
    settings = job.identity.settings
    costly = {key: value for key, value in settings.items() if key in DIFFERENT or not key.startswith(SIMILAR)}
    model = job.config.model
    sizes = (estimate_parameters(job.config), model.d_model, model.d_ff, model.encoder_depth + model.decoder_depth)
    size = [round(2 * math.log2(number)) for number in sizes]  # in steps of a factor of 1.4
    return digest([costly, size, job.corpus.fingerprints, job.config.device, job.config.threads])


@dataclass
class Pace:
    """Of one running job. Times are in seconds."""

    began: float
    workload: Hashable = None
    is_early: bool = True  # it began before any job had ended, so it may have waited for imports and the tokenizer
    marks: list[tuple[float, Status]] = field(default_factory=list)  # the first, the first when warm, and the latest

    def observe(self, now: float, status: Status) -> None:
        since, first = self.marks[0] if self.marks else (-math.inf, None)
        if not first or (now - since >= WARM_UP_SECONDS and status.step - first.step >= WARM_UP_STEPS):
            self.marks[2:] = []
            self.marks.append((now, status))

    @property
    def seconds_per_step(self) -> float | None:
        """With the validations. It is measured over at least twice as many steps as the warm-up had."""
        if len(self.marks) < 3:
            return None
        (_, first), (since, warm), (now, latest) = self.marks
        steps = latest.step - warm.step
        return (now - since) / steps if latest.is_typical and steps >= 2 * (warm.step - first.step) else None

    @property
    def training_left(self) -> float | None:
        per_step = self.seconds_per_step
        return None if per_step is None else per_step * (self.marks[-1][1].total - self.marks[-1][1].step)

    @property
    def share(self) -> float:
        """Of its steps, those that are done by this command. It is below 1 for a resumed run."""
        return 1 - (self.marks[0][1].step - 1) / self.marks[0][1].total if self.marks else 1


@dataclass
class Forecast:
    """Of a sweep. A waiting job is expected to take as long as others with its workload did."""

    slots: int = 1
    deadline: float = math.inf  # no job starts later
    waiting: list[Hashable] = field(default_factory=list)  # workloads, in the order in which they will start
    running: dict[str, Pace] = field(default_factory=dict)
    measured: dict[Hashable, list[float]] = field(default_factory=lambda: defaultdict(list))
    ended: int = 0

    def begin(self, name: str, now: float, workload: Hashable = None) -> None:
        self.running[name] = Pace(now, workload, is_early=not self.ended)

    def end(self, name: str, now: float, has_finished: bool) -> None:
        pace = self.running.pop(name)
        self.ended += 1
        seconds = now - pace.began
        starting = (pace.marks[0][0] if pace.marks else now) - pace.began
        if has_finished and pace.share > 0.75 and not (pace.is_early and starting > seconds / 3):
            self.measured[pace.workload].append(seconds / pace.share)

    def left(self, now: float, further: int = 0, in_series: int = 0) -> float | None:
        """With `further` jobs that are not planned yet, of which `in_series` must each wait for the one before."""
        usual = {workload: fmean(seconds) for workload, seconds in self.measured.items()}
        for pace in self.running.values():
            whole = pace.seconds_per_step * pace.marks[0][1].total if pace.seconds_per_step else 0
            if whole > LONG_SECONDS:
                usual.setdefault(pace.workload, whole)
        if not usual or {*self.waiting, *(pace.workload for pace in self.running.values())} - usual.keys():
            return None
        busy = [
            max(pace.training_left or 0, usual[pace.workload] * pace.share - (now - pace.began))
            for pace in self.running.values()
        ]
        mean = fmean(usual.values())
        ends = sorted([*busy, *[0.0] * (self.slots - len(busy))])
        for seconds in [*(usual[workload] for workload in self.waiting), *[mean] * further]:
            if now + ends[0] <= self.deadline:
                heapq.heapreplace(ends, ends[0] + seconds)  # each job takes the slot that is free first
        return max(*ends, min(max(busy, default=0) + in_series * mean, self.deadline - now + mean))
