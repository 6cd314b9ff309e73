"""The jobs of a sweep that wait, and which of them should start next."""

from collections.abc import Hashable, Iterable

from attnlab.job.job import Job
from attnlab.job.sharing import trained_siblings
from attnlab.launch.time_left import workload


class JobQueue:
    """In the order of `Job.rank`. A job is held back while another one does the training that it can share."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self.jobs: list[Job] = []
        self._workloads: dict[str, str] = {}  # by run id
        self._training: set[str] = set()  # values of `Job.training`
        self._trained: set[str] = set()
        self.add(jobs)

    def __len__(self) -> int:
        return len(self.jobs)

    def add(self, jobs: Iterable[Job]) -> None:
        new = [job for job in jobs if not job.is_done]
        self.jobs += new
        self._workloads |= {job.folder.name: workload(job) for job in new}
        self._trained |= {job.training for job, *_ in trained_siblings(new) if job.training}
        # A run that was stopped comes first, so that its siblings use its steps and do not start from nothing.
        self.jobs.sort(key=lambda job: (job.state != "unfinished", job.rank))

    def take(self) -> Job | None:
        """None if no job can start now."""
        for at, job in enumerate(self.jobs):
            if job.training not in self._training or job.training in self._trained:
                if job.training:
                    self._training.add(job.training)
                return self.jobs.pop(at)
        return None

    def end(self, job: Job, is_done: bool) -> None:
        if job.training:
            self._training.discard(job.training)
            if is_done:
                self._trained.add(job.training)

    def workload(self, job: Job) -> Hashable:
        """Of a job that was just taken. One that only scores is much shorter than one that trains."""
        return self._workloads[job.folder.name], job.training in self._trained

    def workloads(self) -> list[Hashable]:
        """Of the jobs that wait."""
        covered = self._training | self._trained
        found: list[Hashable] = []
        for job in self.jobs:
            found.append((self._workloads[job.folder.name], job.training in covered))
            if job.training:
                covered.add(job.training)
        return found
